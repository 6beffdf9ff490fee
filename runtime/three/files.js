// Read an exported folder. KTX2Loader refuses BC6H, so the container is parsed here and its levels uploaded as they are.

import * as THREE from 'three';
import { read } from 'three/addons/libs/ktx-parse.module.js';

// Format, type, array and, for block formats, the WebGL extension.
const FORMATS = {
  r8: [THREE.RedFormat, THREE.UnsignedByteType, Uint8Array],
  rgba8: [THREE.RGBAFormat, THREE.UnsignedByteType, Uint8Array],
  r16f: [THREE.RedFormat, THREE.HalfFloatType, Uint16Array],
  rg16f: [THREE.RGFormat, THREE.HalfFloatType, Uint16Array],
  rgba16f: [THREE.RGBAFormat, THREE.HalfFloatType, Uint16Array],
  rgba32f: [THREE.RGBAFormat, THREE.FloatType, Float32Array],
  rgb9e5: [THREE.RGBFormat, THREE.UnsignedInt5999Type, Uint32Array],
  bc4: [THREE.RED_RGTC1_Format, THREE.UnsignedByteType, Uint8Array, 'EXT_texture_compression_rgtc'],
  bc6h: [THREE.RGB_BPTC_UNSIGNED_Format, THREE.UnsignedByteType, Uint8Array, 'EXT_texture_compression_bptc'],
  bc7: [THREE.RGBA_BPTC_Format, THREE.UnsignedByteType, Uint8Array, 'EXT_texture_compression_bptc'],
};

export class Files {
  #textures = new Map();

  constructor(folder, renderer) {
    this.folder = new URL(String(folder).replace(/\/?$/, '/'), globalThis.location?.href);
    this.renderer = renderer;
  }

  async fetch(name) {
    const url = new URL(name, this.folder);
    const response = await fetch(url);
    if (!response.ok) throw new Error(`GI Baker: cannot load ${url} (${response.status})`);
    return response;
  }

  /** Whether this GPU has the format of a texture that the manifest describes. */
  supports(entry) {
    const extension = FORMATS[entry.format][3];
    return !extension || this.renderer.extensions.has(extension);
  }

  /** Each file is fetched once. */
  texture(entry) {
    if (!this.#textures.has(entry.file)) this.#textures.set(entry.file, this.#load(entry));
    return this.#textures.get(entry.file);
  }

  dispose() {
    for (const texture of this.#textures.values()) texture.then((loaded) => loaded.dispose());
  }

  async #load(entry) {
    const [format, type, Values, blocks] = FORMATS[entry.format];
    const file = read(new Uint8Array(await (await this.fetch(entry.file)).arrayBuffer()));
    const levels = file.levels.map(({ levelData }, level) => ({
      data: new Values(levelData.buffer, levelData.byteOffset, levelData.byteLength / Values.BYTES_PER_ELEMENT),
      width: Math.max(file.pixelWidth >> level, 1),
      height: Math.max(file.pixelHeight >> level, 1),
    }));
    const { data, width, height } = levels[0];
    let texture;
    if (file.pixelDepth) texture = new THREE.Data3DTexture(data, width, height, file.pixelDepth);
    else if (blocks) texture = new THREE.CompressedTexture(levels, width, height);
    else texture = Object.assign(new THREE.DataTexture(data, width, height), { mipmaps: levels });
    // Filtering full floats needs an extension, and they are only ever fetched.
    const filter = type === THREE.FloatType ? THREE.NearestFilter : THREE.LinearFilter;
    const minFilter = levels.length > 1 ? THREE.LinearMipmapLinearFilter : filter;
    return Object.assign(texture, { name: entry.file, format, type, magFilter: filter, minFilter, needsUpdate: true });
  }
}
