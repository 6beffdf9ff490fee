// Light for the level itself: a layer of an atlas, or of the texture that holds the light of vertices.

import { Vector4 } from 'three';

// Each layer's textures, and the GLSL that decodes their texels, which go by the textures' names.
export const LAYERS = {
  rnm: [['rnm_0', 'rnm_1', 'rnm_2'], 'gi_rnm(rnm_0.rgb, rnm_1.rgb, rnm_2.rgb, gi_tangent_space(n, s, giTangent))'],
  sh: [
    ['irradiance', 'sh_offset', 'sh_x', 'sh_y', 'sh_z'],
    'gi_sh(irradiance.rgb, (sh_x - sh_offset).rgb, (sh_y - sh_offset).rgb, (sh_z - sh_offset).rgb, s, n)',
  ],
  dominant: [
    ['irradiance', 'dominant_radiance', 'dominant_direction'],
    'gi_dominant(irradiance.rgb, dominant_radiance.rgb, gi_signed(dominant_direction.rgb), s, n)',
  ],
  irradiance: [['irradiance'], 'irradiance.rgb'],
  ao: [['ao'], 'ao.rrr'],
  ao_directional: [['ao_directional'], 'vec3(gi_ao_directional(vec4(gi_signed(ao_directional.rgb), ao_directional.a), n))'],
  shadowmask: [['shadowmask'], 'shadowmask.rgb'],
};
export const DIRECTIONAL = ['dominant', 'rnm', 'sh'];

// What the dominant light reflects as a highlight is taken out of the even reflection.
const HIGHLIGHT = `
  #ifdef STANDARD
    vec4 towards = vec4(gi_signed(dominant_direction.rgb), dominant_direction.a);
    giGlint = gi_dominant_specular(dominant_radiance.rgb, towards, n, giView, material.roughness, giF0);
    giMirror = max(giLight - dominant_radiance.rgb * towards.a * max(dot(gi_unit(towards.xyz), n), 0.0), 0.0);
  #endif`;

/** An atlas, or the texture of vertex light. */
export class Sheet {
  constructor(entry, files) {
    const usable = Object.entries(entry.textures).filter(([, texture]) => files.supports(texture));
    this.entries = { ...entry.portable, ...Object.fromEntries(usable) };
    this.size = entry.size;
    this.files = files;
    this.textures = {};
  }

  has(layer) {
    return LAYERS[layer][0].every((name) => name in this.entries);
  }

  /** The textures that are read while `layer` is shown. */
  needs(layer) {
    const layers = [layer, 'shadowmask', ...(DIRECTIONAL.includes(layer) ? ['dominant'] : [])];
    return [...new Set(layers.filter((name) => this.has(name)).flatMap((name) => LAYERS[name][0]))];
  }

  async load(layer) {
    const fetching = [...this.needs(layer), 'irradiance'].map(async (name) => {
      this.textures[name] = await this.files.texture(this.entries[name]);
    });
    await Promise.all(fetching);
  }
}

/** The source of light of one instance. Without a `rectangle`, its light is at its vertices. */
export function lightmapSource(bake, sheet, rectangle) {
  const shader = () => {
    const names = sheet.needs(bake.layer);
    const each = (line) => names.map(line).join('\n');
    const uniforms = Object.fromEntries(names.map((name) => [`giMap_${name}`, { value: sheet.textures[name] }]));
    const samplers = each((name) => `uniform sampler2D giMap_${name};`);
    // With multisampling, all but centroid varyings are extrapolated beyond a thin triangle, into sparkles.
    const lookup = rectangle
      ? {
          varyings: 'centroid varying vec2 giUv;',
          vertexHead: 'attribute vec2 giLightUv; uniform vec4 giRectangle;',
          vertex: 'giUv = giLightUv * giRectangle.xy + giRectangle.zw;',
          head: samplers,
          texels: each((name) => `vec4 ${name} = texture(giMap_${name}, giUv);`),
        }
      : {
          varyings: each((name) => `centroid varying vec4 giAt_${name};`),
          vertexHead: `attribute float _light_index; ${samplers}`,
          vertex: `ivec2 texel = ivec2(int(_light_index) % ${sheet.size[0]}, int(_light_index) / ${sheet.size[0]});
            ${each((name) => `giAt_${name} = texelFetch(giMap_${name}, texel, 0);`)}`,
          head: '',
          texels: each((name) => `vec4 ${name} = giAt_${name};`),
        };
    const varyings = `${lookup.varyings} varying vec4 giTangent;`;
    return {
      uniforms: { ...uniforms, giRectangle: { value: new Vector4(...(rectangle ?? [])) } },
      vertexHead: `${varyings} attribute vec4 giLightTangent; uniform mat4 giFromWorld; ${lookup.vertexHead}`,
      vertex: `${lookup.vertex}
        mat3 turn = mat3(giFromWorld) * mat3(modelMatrix);
        giTangent = vec4(gi_unit(turn * giLightTangent.xyz), giLightTangent.w * sign(determinant(turn)));`,
      head: `${varyings} ${lookup.head}`,
      // Only the front is baked, and the back shows the same light.
      fragment: `${lookup.texels}
        vec3 s = giSurface, n = giNormal;
        #if defined(DOUBLE_SIDED) && !defined(FLAT_SHADED)
          s *= faceDirection;
          n *= faceDirection;
        #endif
        giLight = ${LAYERS[bake.layer][1]};
        ${bake.layer === 'ao_directional' ? 'giMap = vec4(gi_signed(ao_directional.rgb), ao_directional.a);' : ''}
        ${names.includes('shadowmask') ? 'giMask = shadowmask;' : ''}
        ${names.includes('dominant_direction') ? HIGHLIGHT : ''}`,
    };
  };
  return { shader, sheet, rectangle };
}
