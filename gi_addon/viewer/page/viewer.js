// The page of `gi-bake view`: the shipped module with an orbit camera, a layer switch and a ball to move about.

import * as THREE from 'three';
import { OrbitControls } from 'three/addons/controls/OrbitControls.js';

const HELP = 'Drag to orbit, right-drag to pan. Drag the ball to move it, with Shift to lift it. Double-click a surface to bring it there.';
const LAYER_NAMES = {
  irradiance: 'Irradiance',
  ao: 'Ambient occlusion',
  ao_directional: 'Directional AO',
  dominant: 'Dominant light',
  rnm: 'Radiosity normal map',
  sh: 'Spherical harmonics',
  shadowmask: 'Shadowmask',
};

const canvas = document.querySelector('canvas');
const form = document.querySelector('form');
const status = document.querySelector('[role=status]');
const report = (error) => (status.textContent = error.message);

async function start() {
  // The server exports the bake on this request, and answers with the reason if it cannot.
  const answer = await fetch('bake/lighting.json');
  if (!answer.ok) throw new Error(await answer.text());
  const { loadBake } = await import('./bake/gi-baker.js');
  const renderer = new THREE.WebGLRenderer({ canvas, antialias: true });
  const bake = await loadBake('bake/', renderer);

  const { center, radius } = bake.bounds.getBoundingSphere(new THREE.Sphere());
  const camera = new THREE.PerspectiveCamera(50, 1, radius / 500, radius * 50);
  camera.position.set(0.9, 1, 1.5).multiplyScalar(radius).add(center);
  const controls = new OrbitControls(camera, canvas);
  controls.zoomToCursor = true;
  controls.target.copy(center);
  controls.update();

  const ball = new THREE.Mesh(new THREE.SphereGeometry(1, 48, 24), new THREE.MeshStandardMaterial({ roughness: 0.6 }));
  ball.scale.setScalar(Math.min(radius / 16, 0.4 / bake.manifest.meters_per_unit));
  ball.position.copy(center);
  const scene = new THREE.Scene().add(bake, ball);
  scene.background = new THREE.Color(...(bake.manifest.sky ?? [0.03, 0.03, 0.03]));

  let frame = 0;
  const draw = () => {
    frame ||= requestAnimationFrame(() => {
      frame = 0;
      renderer.render(scene, camera);
    });
  };
  const resize = () => {
    renderer.setDrawingBufferSize(innerWidth, innerHeight, devicePixelRatio);
    camera.aspect = innerWidth / innerHeight;
    camera.updateProjectionMatrix();
    draw();
  };
  const viewer = { renderer, scene, camera, controls, bake, ball, draw };
  bindForm(viewer, radius);
  bindBall(viewer);
  controls.addEventListener('change', draw);
  addEventListener('resize', resize);
  resize();
  status.textContent = HELP;
  return viewer;
}

function bindForm({ renderer, bake, ball, draw }, radius) {
  const { layer, source, fog } = form.elements;
  layer.append(...bake.layerNames.map((name) => new Option(LAYER_NAMES[name], name, false, name === bake.layer)));
  source.append(...bake.sources.map((name) => new Option(name.replace(':', ': '), name)), new Option('hidden', ''));
  const volumes = bake.sources.filter((name) => name.startsWith('volume:'));
  fog.disabled = !volumes.length;

  const apply = {
    layer: ({ value }) => bake.setLayer(value),
    lightOnly: ({ checked }) => (bake.lightOnly = checked),
    source({ value }) {
      ball.visible = !!value;
      if (value) bake.light(ball, { source: value });
      apply.fog(fog);
    },
    fog({ valueAsNumber: amount }) {
      const volume = volumes.includes(source.value) ? source.value : volumes[0];
      bake.setFog(amount ? { source: volume, density: (3 * amount ** 2) / radius } : null);
    },
    view: ({ value }) => (renderer.toneMapping = value === 'AgX' ? THREE.AgXToneMapping : THREE.LinearToneMapping),
    exposure: ({ value }) => (renderer.toneMappingExposure = 2 ** value),
  };
  for (const name of ['source', 'view']) apply[name](form.elements[name]);
  form.addEventListener('input', ({ target }) => Promise.resolve(apply[target.name](target)).then(draw, report));
}

function bindBall({ camera, controls, bake, ball, draw }) {
  const caster = new THREE.Raycaster();
  const aim = ({ clientX, clientY }) => {
    caster.setFromCamera(new THREE.Vector2((2 * clientX) / innerWidth - 1, 1 - (2 * clientY) / innerHeight), camera);
    return caster;
  };
  let grip = null; // from the ball's centre to the point by which it is held

  const grab = (event) => {
    const hit = ball.visible && event.button === 0 && aim(event).intersectObject(ball)[0];
    grip = hit ? hit.point.sub(ball.position) : null;
    controls.enabled = !grip;
  };
  // In the capture phase, to come before the orbit controls.
  canvas.addEventListener('pointerdown', grab, { capture: true });
  addEventListener('pointerup', () => ([grip, controls.enabled] = [null, true]));
  addEventListener('pointermove', (event) => {
    if (!grip) return;
    // Seen from its own height, a level plane would fling the ball to the horizon.
    const forward = camera.getWorldDirection(new THREE.Vector3());
    const upright = event.shiftKey || Math.abs(forward.y) < 0.15;
    const plane = new THREE.Plane().setFromNormalAndCoplanarPoint(upright ? forward : camera.up, ball.position.clone().add(grip));
    const point = aim(event).ray.intersectPlane(plane, new THREE.Vector3())?.sub(grip);
    if (point && event.shiftKey) ball.position.y = point.y;
    else if (point) ball.position.copy(point);
    draw();
  });
  canvas.addEventListener('dblclick', (event) => {
    const hit = aim(event).intersectObjects([...bake.ground.keys()], false)[0];
    if (!hit) return;
    const normal = hit.face.normal.clone().transformDirection(hit.object.matrixWorld);
    const side = -Math.sign(normal.dot(caster.ray.direction));
    ball.position.copy(hit.point).addScaledVector(normal, 1.5 * side * ball.scale.x);
    controls.target.copy(ball.position);
    controls.update();
    draw();
  });
}

// For the browser's console, and for scripts that drive the page.
window.viewer = start();
window.viewer.catch(report);
