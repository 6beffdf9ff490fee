// Make one of three.js's lit materials take its indirect light from the bake.
//
// A source of light has `uniforms` and pieces of GLSL. Its `fragment` piece reads giPosition, giSurface, giNormal
// and giView, which are in the bake's space, and sets giLight to B = irradiance / π. It may also set giMirror
// (radiance for reflections), giGlint (a highlight), giMask (the shadowmask) and giMap (directional AO that it
// shows). The bake's effects then change giLight in the same way.

import { ShaderChunk } from 'three';

const INPUTS = `
  vec3 giPosition = giPoint(-vViewPosition), giSurface = giDirection(nonPerturbedNormal);
  vec3 giNormal = giDirection(normal);
  vec3 giView = giDirection(isOrthographic ? vec3(0.0, 0.0, 1.0) : vViewPosition);
  vec3 giLight = vec3(0.0), giMirror = vec3(-1.0), giGlint = vec3(0.0), giCeiling = vec3(1e30);
  vec4 giMask = vec4(1.0), giMap = vec4(-1.0);
  #ifdef STANDARD
    vec3 giF0 = mix(material.specularColor, diffuseColor.rgb, metalnessFactor);
  #endif`;

export const SPACES = `
  uniform mat4 giFromWorld;
  vec3 giDirection(vec3 v) { return normalize(mat3(giFromWorld) * (v * mat3(viewMatrix))); }
  vec3 giPoint(vec3 p) { return (giFromWorld * vec4((p - viewMatrix[3].xyz) * mat3(viewMatrix), 1.0)).xyz; }`;

// The bake holds the sky already, so it replaces ambient light. An environment map still gives the reflections.
const OUTPUTS = `
  irradiance = PI * giLight;
  #ifdef STANDARD
    #ifndef USE_ENVMAP
      radiance = giMirror.r < 0.0 ? giLight : giMirror;
    #endif
    reflectedLight.directSpecular += giGlint;
  #endif`;

const WHITE = `
  diffuseColor.rgb = vec3(1.0);
  #ifdef STANDARD
    metalnessFactor = 0.0;
  #endif`;

const originals = new WeakMap();

/** Give a mesh materials of its own, lit by `source`. Unlit materials stay as they are. */
export function lightMesh(mesh, source, bake) {
  const convert = (worn) => {
    const original = originals.get(worn) ?? worn;
    if (!(original.isMeshStandardMaterial || original.isMeshLambertMaterial || original.isMeshPhongMaterial)) return worn;
    if (worn !== original) worn.dispose();
    const material = original.clone();
    originals.set(material, original);
    // three.js leaves the bitangent of a mirrored object pointing the wrong way.
    if (mesh.geometry.attributes.tangent && mesh.matrixWorld.determinant() < 0) material.normalScale.y *= -1;

    let pieces, revision;
    material.onBeforeRender = (renderer, scene, camera) => {
      bake.occluders.update(camera);
      source.update?.(mesh);
      if (revision === bake.revision) return;
      revision = bake.revision;
      pieces = assemble(source.shader(), bake);
      material.dispose(); // three.js would keep the uniforms of the program that it last built
      material.needsUpdate = true;
    };
    const current = () => (pieces ??= assemble(source.shader(), bake));
    material.customProgramCacheKey = () => original.customProgramCacheKey() + current().key;
    material.onBeforeCompile = (shader, renderer) => {
      original.onBeforeCompile(shader, renderer);
      inject(shader, current(), bake.library);
    };
    return material;
  };
  mesh.material = Array.isArray(mesh.material) ? mesh.material.map(convert) : convert(mesh.material);
  mesh.castShadow = mesh.receiveShadow = true;
}

function assemble(source, bake) {
  const fog = bake.fog?.shader();
  const effects = [bake.propagation?.shader(), bake.occluders.shader()].filter(Boolean);
  const steps = [source, ...effects].map(({ fragment }) => `{\n${fragment}\n}`).join('\n');
  const code = {
    vertexHead: source.vertexHead ?? '',
    vertex: source.vertex ?? '',
    head: [SPACES, bake.lamps.glsl, source.head, fog?.head, ...effects.map(({ head }) => head)].join('\n'),
    before: bake.lightOnly ? WHITE : '',
    fragment: `${INPUTS}\n const float giBakedLamps = ${source.lacksDirect ? '1.0' : '0.0'};\n ${steps}`,
    after: [bake.lightOnly ? 'outgoingLight = giLight + reflectedLight.directDiffuse;' : '', fog?.fragment].join('\n'),
  };
  const uniforms = { giFromWorld: { value: bake.fromWorld }, ...bake.lamps.uniforms, ...source.uniforms, ...fog?.uniforms };
  Object.assign(uniforms, ...effects.map((effect) => effect.uniforms));
  return { code, uniforms, key: Object.values(code).join() };
}

function inject(shader, { code, uniforms }, library) {
  Object.assign(shader.uniforms, uniforms);
  shader.vertexShader = shader.vertexShader
    .replace('void main() {', `${library}\n${code.vertexHead}\n$&`)
    .replace('#include <fog_vertex>', `$&\n{\n${code.vertex}\n}`);
  shader.fragmentShader = shader.fragmentShader
    .replace('void main() {', `${library}\n${code.head}\n$&`)
    .replace('#include <emissivemap_fragment>', `$&\n${code.before}`)
    .replace('#include <lights_fragment_begin>', `${code.fragment}\n${maskedLights()}`)
    .replace('#include <lights_fragment_end>', `${OUTPUTS}\n$&`)
    .replace('#include <opaque_fragment>', `${code.after}\n$&`);
}

/** three.js's loop over lights, with each held under its baked share. The darker of mask and shadow map wins. */
function maskedLights() {
  return ShaderChunk.lights_fragment_begin
    .replace(/get(Point|Spot|Directional)LightInfo\( (\w+),.*;/g, (call, kind, light) => {
      const place = kind === 'Directional' ? `vec4(${light}.direction, 0.0)` : `vec4(${light}.position, 1.0)`;
      return `${call} giCeiling = directLight.color * giLampShare(${place}, ${light}.color, giMask, giBakedLamps);`;
    })
    .replace(/RE_Direct\( directLight/g, 'directLight.color = min(directLight.color, giCeiling); giCeiling = vec3(1e30); $&');
}
