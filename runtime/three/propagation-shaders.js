// The passes of a light propagation volume. A grid lies in a 2D texture with its slices one above another, and
// its terms, directions or faces side by side. Box space is the volume's own, from its lowest corner.

export const GRID = `
  struct GiCascade { vec3 cell; ivec3 offset; int depth; };  // depth is its first slice of giBlockers
  uniform ivec3 giCount;
  uniform sampler3D giBlockers;

  // Cell coordinates over the whole box, which has a margin of one cell.
  vec3 giAt(GiCascade c, vec3 position) { return position / c.cell + 0.5 - vec3(0.003, 0.005, 0.007); }
  bool giWithin(ivec3 cell) { return all(greaterThanEqual(cell, ivec3(0))) && all(lessThan(cell, giCount)); }
  ivec2 giTexel(ivec3 cell, int tile) { return ivec2(tile * giCount.x + cell.x, cell.z * giCount.y + cell.y); }
  vec3 giCuts(GiCascade c, ivec3 cell) { return texelFetch(giBlockers, cell + ivec3(0, 0, c.depth), 0).rgb; }

  // Where a surface reads or writes in a cascade: lifted, and never in a cell beyond a wall.
  vec3 giOwnSide(GiCascade c, vec3 position, vec3 normal) {
    vec3 at = clamp(giAt(c, position) + 0.02 * normal - vec3(c.offset), vec3(0.0), vec3(giCount - 1));
    vec3 base = min(floor(at), vec3(giCount - 2)), place = clamp(at + 0.3 * normal, base, base + 1.0);
    for (int i = 2; i < 8; i++) {
      int axis = i % 3;
      ivec3 edge = ivec3(round(place));
      edge[axis] = int(base[axis]);
      float cut = giCuts(c, edge + c.offset)[axis];
      if (cut > 0.0) place[axis] = base[axis] + float(at[axis] - base[axis] > cut);
    }
    return place;
  }

  // How many cells a point is within a cascade; negative outside it.
  float giDepth(GiCascade c, vec3 position) {
    vec3 middle = vec3(giCount - 1) / 2.0, room = middle + 0.5 - abs(giAt(c, position) - vec3(c.offset) - middle);
    return min(room.x, min(room.y, room.z));
  }`;

const DIRECTIONS = `
  uniform GiCascade cascade;
  vec3 directionOf(int direction) {
    vec3 cosines = vec3(0.2958759);
    cosines[direction % 3] = 0.9082483;
    return cosines * vec3(1 - 2 * ((ivec3(direction / 3) >> ivec3(0, 1, 2)) & 1));
  }
  ivec3 cellOf(ivec2 texel) { return ivec3(texel.x % giCount.x, texel.y % giCount.y, texel.y / giCount.y); }`;

const COVER = 'void main() { gl_Position = vec4(gl_VertexID == 1 ? 3.0 : -1.0, gl_VertexID == 2 ? 3.0 : -1.0, 0.0, 1.0); }';

/** The reflective shadow map: position, normal, and flux as radiance times area. */
export const SHADOW_MAP = {
  vertexShader: `uniform mat3 uvTransform; out vec3 seen; out vec2 mapUv;
    void main() {
      seen = (modelViewMatrix * vec4(position, 1.0)).xyz;
      mapUv = (uvTransform * vec3(uv, 1.0)).xy;
      gl_Position = projectionMatrix * vec4(seen, 1.0);
    }`,
  fragmentShader: `uniform mat4 toBox; uniform vec3 power, color, axis; uniform vec2 cone; uniform float cutoff; uniform sampler2D map;
    in vec3 seen; in vec2 mapUv;
    layout(location = 0) out vec4 place; layout(location = 1) out vec4 facing; layout(location = 2) out vec4 flux;
    void main() {
      vec4 albedo = texture(map, mapUv);
      vec3 normal = normalize(cross(dFdx(seen), dFdy(seen))), direction = normalize(seen);
      if (albedo.a < cutoff) discard;
      float share = isOrthographic ? 1.0 : pow(-direction.z, 3.0) * smoothstep(cone.x, cone.y, dot(direction, axis));
      place = vec4((toBox * vec4(seen, 1.0)).xyz, 1.0);
      facing = vec4(normalize(mat3(toBox) * normal), 1.0);
      flux = vec4(power * color * albedo.rgb * share, 1.0);
    }`,
};

/** Four texels of the map become one point, which is drawn once for each term of SH L1. */
export const INJECT = {
  vertexShader: `${GRID} uniform GiCascade cascade; uniform sampler2D places, facings, fluxes; flat out vec3 term;
    void main() {
      int side = textureSize(places, 0).x / 2, k = gl_VertexID % 4, number = gl_VertexID / 4;
      vec3 place = vec3(0.0), normal = vec3(0.0);
      term = vec3(0.0);
      for (int i = 0; i < 4; i++) {
        ivec2 texel = 2 * ivec2(number % side, number / side) + ivec2(i % 2, i / 2);
        vec3 flux = texelFetch(fluxes, texel, 0).rgb, facing = texelFetch(facings, texel, 0).xyz;
        if (flux == vec3(0.0)) continue;
        term += flux * vec4(1.0, facing)[k];
        // A mean of positions could lie in the air between two surfaces.
        place = texelFetch(places, texel, 0).xyz;
        normal = facing;
      }
      gl_Position = vec4(9.0, 9.0, 0.0, 1.0);
      gl_PointSize = 1.0;
      if (normal == vec3(0.0) || giDepth(cascade, place) <= 0.0) return;
      term /= cascade.cell.x * cascade.cell.y;
      vec2 texel = vec2(giTexel(ivec3(round(giOwnSide(cascade, place, normal))), k)) + 0.5;
      gl_Position.xy = 2.0 * texel / vec2(4 * giCount.x, giCount.y * giCount.z) - 1.0;
    }`,
  fragmentShader: 'flat in vec3 term; out vec4 result; void main() { result = vec4(term, 0.0); }',
};

/** One step: each cell takes what its three upstream neighbours send along each of 24 directions. */
export const PROPAGATE = {
  vertexShader: COVER,
  fragmentShader: `${GRID} ${DIRECTIONS}
    uniform sampler2D sources, before, coarser; uniform ivec3 shift, coarserOffset; out vec4 result;
    void main() {
      int direction = int(gl_FragCoord.x) / giCount.x;
      ivec3 cell = cellOf(ivec2(gl_FragCoord.xy));
      vec3 along = directionOf(direction), flow = abs(along) * cascade.cell.z / cascade.cell;
      vec3 x = texelFetch(sources, giTexel(cell, 1), 0).rgb, y = texelFetch(sources, giTexel(cell, 2), 0).rgb;
      vec3 z = texelFetch(sources, giTexel(cell, 3), 0).rgb, flux = texelFetch(sources, giTexel(cell, 0), 0).rgb;
      vec3 sum = max(x * along.x + y * along.y + z * along.z, 0.0) + max(flux - sqrt(x * x + y * y + z * z), 0.0) / 4.0;
      for (int axis = 0; axis < 3; axis++) {
        ivec3 from = cell;
        from[axis] -= int(sign(along[axis]));
        if (giCuts(cascade, max(min(from, cell) + cascade.offset, 0))[axis] > 0.0) continue;
        ivec3 beyond = (from + cascade.offset + 1) / 2 - coarserOffset;
        if (giWithin(from) && giWithin(from + shift)) sum += flow[axis] * texelFetch(before, giTexel(from + shift, direction), 0).rgb;
        else if (cascade.depth > 0 && giWithin(beyond)) sum += flow[axis] * texelFetch(coarser, giTexel(beyond, direction), 0).rgb;
      }
      result = vec4(sum / (flow.x + flow.y + flow.z), 1.0);
    }`,
};

/** The directions become an ambient cube, blended over the last frame's. */
export const GATHER = {
  vertexShader: COVER,
  fragmentShader: `${GRID} ${DIRECTIONS} uniform sampler2D before; uniform float blend; out vec4 result;
    void main() {
      int face = int(gl_FragCoord.x) / giCount.x % 6;
      ivec3 cell = cellOf(ivec2(gl_FragCoord.xy));
      vec3 sum = vec3(0.0);
      for (int direction = 0; direction < 24; direction++) {
        sum += max(directionOf(direction)[face / 2] * float(2 * (face % 2) - 1), 0.0) * texelFetch(before, giTexel(cell, direction), 0).rgb;
      }
      result = vec4(sum / 6.0, blend);
    }`,
};

/** What a material needs: `giBounce` gives B from all cascades, the finer over the coarser. */
export const bounce = (cascades) => `${GRID}
  uniform GiCascade giCascades[${cascades}]; uniform sampler2D giCubes; uniform mat4 giToBox;
  vec3 giBounce(vec3 position, vec3 surface, vec3 normal) {
    position = (giToBox * vec4(position, 1.0)).xyz;
    surface = mat3(giToBox) * surface;
    normal = mat3(giToBox) * normal;
    vec3 light = vec3(0.0), along = abs(surface);
    float curved = min(20.0 * (along.x + along.y + along.z - 1.0), 1.0); // 0 for a wall that follows the grid
    for (int index = 0; index < ${cascades}; index++) {
      float depth = giDepth(giCascades[index], position), share = clamp(index == 0 ? 2.0 * depth : (depth - 1.0) / 3.0, 0.0, 1.0);
      if (share == 0.0) continue;
      // From this high, a curved surface no longer cuts the links between the eight cells, which would show as tiles.
      vec3 lifted = position + 0.8 * surface * dot(along, giCascades[index].cell) * curved;
      vec3 at = giOwnSide(giCascades[index], lifted, surface), sum = vec3(0.0);
      float slice = min(floor(at.z), float(giCount.z - 2));
      for (int i = 0; i < 6; i++) {
        float part = normal[i / 2], z = slice + float(i % 2);
        vec2 texel = vec2((6 * index + i / 2 * 2 + int(part < 0.0)) * giCount.x, z * float(giCount.y)) + at.xy + 0.5;
        sum += part * part * (1.0 - abs(at.z - z)) * textureLod(giCubes, texel / vec2(textureSize(giCubes, 0)), 0.0).rgb;
      }
      light = mix(light, sum, share);
    }
    return light;
  }`;
