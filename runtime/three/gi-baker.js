// GI Baker for three.js: load an exported folder, and light it.
//
//   import { loadBake } from './level/gi-baker.js';
//   const bake = await loadBake('level/', renderer);
//   scene.add(bake);
//   bake.light(player);

import { AnimationMixer, Box3, Group, LOD, Matrix4, Sphere, Vector3 } from 'three';
import { GLTFLoader } from 'three/addons/loaders/GLTFLoader.js';
import { Files } from './files.js';
import { Fog } from './fog.js';
import { hemisphereSource } from './hemisphere.js';
import { Lamps } from './lamps.js';
import { DIRECTIONAL, LAYERS, Sheet, lightmapSource } from './lightmaps.js';
import { lightMesh } from './material.js';
import { Occluders } from './occluders.js';
import { cloudSource, loadCloud, loadVolume, showRelit, volumeSource, volumesSource } from './probes.js';
import { Propagation } from './propagation.js';

const SHADERS = ['lightmaps', 'probes', 'volumes', 'clouds', 'occlusion'];
// The bake's positions and directions are Blender's, with z up.
const TO_BLENDER = new Matrix4().makeRotationX(Math.PI / 2);
// Level 1 shows from this many of the object's radii away, and each further level from twice as far.
const LOD_RADII = 8;

/** Resolves to a `Bake`, to be added to a scene. `layer` defaults to the best that the folder has. */
export async function loadBake(folder, renderer, { layer, variant } = {}) {
  const root = new Files(folder, renderer);
  let [files, manifest] = [root, await (await root.fetch('lighting.json')).json()];
  if (manifest.format !== 'gi-lighting' || manifest.version !== 1) {
    throw new Error(`GI Baker: ${files.folder} is from another version; use the gi-baker.js that came with it`);
  }
  const variants = manifest.variants.map(({ name }) => name);
  if (variant) {
    if (!variants.includes(variant)) throw new Error(`GI Baker: no variant ${variant}; there are ${variants.join(', ')}`);
    files = new Files(new URL(manifest.variants[variants.indexOf(variant)].folder, root.folder), renderer);
    manifest = await (await files.fetch('lighting.json')).json();
  }
  const model = (file) => new GLTFLoader().loadAsync(new URL(file, files.folder).href);
  const [gltf, library, volumes, clouds, occlusion, rigs, propTexture] = await Promise.all([
    model(manifest.scene),
    Promise.all(SHADERS.map(async (name) => (await root.fetch(`shaders/${name}.glsl`)).text())),
    Promise.all(manifest.volumes.map((entry) => loadVolume(entry, files))),
    Promise.all(manifest.probes.map((entry) => loadCloud(entry, files))),
    Promise.all(manifest.occlusion.map((entry) => loadVolume(entry, files))),
    Promise.all(manifest.figures.map((entry) => model(entry.file))),
    manifest.prop_texture && files.texture(manifest.prop_texture),
  ]);
  const bake = new Bake(gltf, rigs, propTexture, { manifest, files, library: library.join('\n'), volumes, clouds, occlusion, variants });
  layer ??= [...DIRECTIONAL, 'irradiance'].find((name) => bake.layerNames.includes(name));
  if (layer) await bake.setLayer(layer); // a bake of probes alone has none
  return bake;
}

class Bake extends Group {
  /** Goes up whenever the materials must be built again. */
  revision = 0;
  /** From the scene's space to the bake's, so the level may be moved like any other object. */
  fromWorld = TO_BLENDER.clone();
  /** The finest baked meshes, each with its source of light. */
  ground = new Map();
  #level = new Map();
  #lightOnly = false;
  #wanted;

  constructor(gltf, rigs, propTexture, loaded) {
    super();
    const { manifest, files, volumes, clouds, occlusion } = Object.assign(this, loaded);
    this.occluders = new Occluders(this, propTexture);
    /** What can light a moving object; the first is the default. */
    this.sources = [
      ...(volumes.length ? ['volumes'] : []),
      ...volumes.map(({ name }) => `volume:${name}`),
      ...clouds.map(({ name }) => `probes:${name}`),
      'hemisphere',
      ...occlusion.map(({ name }) => `volume:${name}`),
    ];
    this.add(gltf.scene);
    this.updateMatrixWorld();
    /** The level's box, in this group's space. */
    this.bounds = new Box3().setFromObject(gltf.scene);
    if (this.bounds.isEmpty()) this.bounds.setFromCenterAndSize(new Vector3(), new Vector3(10, 10, 10));
    this.lamps = new Lamps(manifest.lamps, this.bounds.getBoundingSphere(new Sphere()).applyMatrix4(TO_BLENDER));
    this.lamps.rotation.x = -Math.PI / 2;
    this.add(this.lamps);
    if (this.lamps.lights.some((light) => light.visible)) files.renderer.shadowMap.enabled = true;

    this.sheets = [...manifest.atlases, manifest.vertex_lightmap].filter(Boolean).map((entry) => new Sheet(entry, files));
    /** The layers that the folder has and this GPU can read. */
    this.layerNames = manifest.layers.filter((name) => name in LAYERS && this.sheets.every((sheet) => sheet.has(name)));

    // The nodes are the scene's children, in order. GLTFLoader has rewritten their names.
    const nodes = [...gltf.scene.children];
    const baked = [...manifest.instances, ...manifest.vertex_instances];
    const entries = [...baked, ...manifest.probe_instances];
    for (const entry of entries) nodes[entry.node].name = entry.name;
    for (const entry of baked) {
      const source = lightmapSource(this, this.sheets.at(entry.atlas ?? -1), entry.scale_offset);
      for (const mesh of meshesOf(nodes[entry.node])) {
        const { geometry } = mesh;
        // three.js declares these only for materials that use them.
        if (geometry.attributes.uv1) geometry.setAttribute('giLightUv', geometry.attributes.uv1);
        if (geometry.attributes.tangent) geometry.setAttribute('giLightTangent', geometry.attributes.tangent);
        lightMesh(mesh, source, this);
        this.#level.set(mesh, source);
        if (!entry.lod) this.ground.set(mesh, source);
      }
    }
    for (const entry of manifest.probe_instances) this.light(nodes[entry.node]);
    /** The meshes that bounce the light of a propagation volume. */
    this.casters = entries.filter((entry) => entry.cast && !entry.lod).flatMap((entry) => meshesOf(nodes[entry.node]));
    /** The nodes that carry an AO volume. */
    this.props = entries.filter(({ name }) => manifest.props.some(({ instances }) => instances.includes(name))).map((entry) => nodes[entry.node]);
    for (const node of this.props) this.occluders.add(node, node.name);
    /** Each armature with capsules, skinned, in place of its still copy. Update its `mixer` to play its action. */
    this.figures = manifest.figures.map(({ name, objects }, number) => {
      const { scene: object, animations } = rigs[number];
      for (const entry of manifest.probe_instances) if (objects.includes(entry.object)) nodes[entry.node].visible = false;
      this.add(object);
      this.occluders.add(this.light(object), name);
      const mixer = new AnimationMixer(object);
      for (const clip of animations) mixer.clipAction(clip).play();
      return { name, object, mixer };
    });
    gatherLods(entries, nodes, gltf.scene);
  }

  /** Light the level itself from one of `sources`, or with null from its lightmaps. */
  lightLevel(source) {
    for (const [mesh, own] of this.#level) lightMesh(mesh, source ? this.#source(source, mesh) : own, this);
  }

  /**
   * Light the transfer volumes, or with null put their baked light back. `suns` are DirectionalLights. `sky` has the
   * Colors `zenith`, `horizon` and `ground`, or is a function from a Vector3 to a Color. Turn `direct` off if the
   * suns are in the scene, and so light it themselves.
   */
  relight(atmosphere) {
    const { sky, suns = [], direct = true } = atmosphere ?? {};
    const toWorld = this.fromWorld.clone().invert();
    const colors = typeof sky === 'function'
      ? (direction) => sky(new Vector3(...direction).transformDirection(toWorld)).toArray()
      : sky && [sky.zenith, sky.horizon, sky.ground].map((color) => color.toArray());
    const bakeSuns = suns.map((sun) => ({
      direction: [...sun.getWorldPosition(new Vector3()).sub(sun.target.getWorldPosition(new Vector3())).transformDirection(this.fromWorld)],
      color: sun.color.toArray().map((value) => (value * sun.intensity) / Math.PI),
    }));
    for (const volume of this.volumes.filter(({ transfer }) => transfer)) {
      if (atmosphere) volume.transfer.relight(colors, bakeSuns.map((sun) => ({ ...sun, direct: direct && volume.direct })));
      showRelit(volume, atmosphere);
    }
  }

  /** Add the bounce of some `lights` to everything, or with null stop. Call the result's `update(camera)` each frame. */
  setPropagation(options) {
    const volume = this.volumes.find(({ name, kind }) => kind === 'propagation' && [undefined, `volume:${name}`].includes(options?.source));
    if (options && !volume) throw new Error(`GI Baker: ${options.source ?? 'the bake'} has no propagation volume`);
    this.propagation?.dispose();
    this.propagation = options && new Propagation(this, volume, options.lights, options);
    this.revision++;
    return this.propagation;
  }

  /** Show another of `layerNames`. Its textures are fetched on first use. */
  async setLayer(layer) {
    if (!this.layerNames.includes(layer)) throw new Error(`GI Baker: no layer ${layer}; there are ${this.layerNames.join(', ')}`);
    this.#wanted = layer;
    await Promise.all(this.sheets.map((sheet) => sheet.load(layer)));
    if (layer !== this.#wanted) return;
    this.layer = layer;
    this.revision++;
  }

  /** Whether every surface is drawn white and matte, to show the light alone. */
  get lightOnly() {
    return this.#lightOnly;
  }

  set lightOnly(value) {
    this.#lightOnly = value;
    this.revision++;
  }

  /** Light a moving object from the bake. Its meshes get copies of their materials. */
  light(object, { source = this.sources[0], sky } = {}) {
    object.updateWorldMatrix(true, true);
    const chosen = this.#source(source, object, sky);
    for (const mesh of meshesOf(object)) lightMesh(mesh, chosen, this);
    if (chosen.shader().lacksDirect) {
      this.lamps.useBaked(true);
      this.files.renderer.shadowMap.enabled = true;
      this.revision++;
    }
    return object;
  }

  /** Fill a volume with fog, or with null remove it. */
  setFog(options) {
    const { source = this.sources[1] } = options ?? {};
    const volume = this.volumes.find(({ name }) => source === `volume:${name}`);
    if (options && !volume) throw new Error(`GI Baker: fog needs a volume; the sources are ${this.sources.join(', ')}`);
    this.fog?.dispose();
    this.fog = options && new Fog(this, volume, options);
    if (this.fog) this.add(this.fog);
    this.revision++;
  }

  #source(source, object, sky) {
    if (!this.sources.includes(source)) throw new Error(`GI Baker: no source ${source}; there are ${this.sources.join(', ')}`);
    const named = (kind) => ({ name }) => source === `${kind}:${name}`;
    if (source === 'volumes') return volumesSource(this);
    if (source.startsWith('volume:')) return volumeSource([...this.volumes, ...this.occlusion].find(named('volume')));
    if (source.startsWith('probes:')) return cloudSource(this, object, this.clouds.find(named('probes')));
    return hemisphereSource(this, object, sky);
  }

  updateMatrixWorld(force) {
    super.updateMatrixWorld(force);
    this.fromWorld.copy(this.matrixWorld).invert().premultiply(TO_BLENDER);
  }

  /** Free the GPU's memory. */
  dispose() {
    this.files.dispose();
    this.propagation?.dispose();
    for (const { transfer } of this.volumes) transfer?.texture.dispose();
    for (const light of this.lamps.lights) light.dispose();
    for (const { geometry, material } of meshesOf(this)) {
      for (const value of [geometry, material, ...Object.values(material).filter((own) => own?.isTexture)]) value.dispose();
    }
  }
}

function meshesOf(object) {
  return object.getObjectsByProperty('isMesh', true);
}

function gatherLods(entries, nodes, parent) {
  for (const [name, members] of Map.groupBy(entries.filter((entry) => entry.lod_group), (entry) => entry.lod_group)) {
    const box = members.reduce((sum, entry) => sum.expandByObject(nodes[entry.node]), new Box3());
    const lod = Object.assign(new LOD(), { name });
    box.getCenter(lod.position);
    parent.add(lod);
    for (const [level, parts] of Map.groupBy(members, (entry) => entry.lod)) {
      const group = new Group();
      // Offsetting the group leaves each node's own transform as it is.
      group.position.copy(lod.position).negate();
      group.add(...parts.map((entry) => nodes[entry.node]));
      lod.addLevel(group, level && (LOD_RADII / 4) * box.getSize(new Vector3()).length() * 2 ** level, 0.1);
    }
  }
}
