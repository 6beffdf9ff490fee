// Takes the place of the viewer's script: loads the export as a game would, and returns linear pixels.

import * as THREE from 'three';
import { loadBake } from './bake/gi-baker.js';

const renderer = new THREE.WebGLRenderer();
const scene = new THREE.Scene();

/** RGBA floats, bottom row first. */
function pixels(camera, width, height) {
  const target = new THREE.WebGLRenderTarget(width, height, { type: THREE.FloatType });
  const values = new Float32Array(4 * width * height);
  renderer.setRenderTarget(target);
  renderer.render(scene, camera);
  renderer.readRenderTargetPixels(target, 0, 0, width, height, values);
  target.dispose();
  return values;
}

window.ready = loadBake('bake/', renderer).then((bake) => {
  scene.add(bake);
  Object.assign(window, { THREE, loadBake, renderer, scene, bake, pixels });
});
