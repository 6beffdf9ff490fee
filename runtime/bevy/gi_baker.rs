//! Lights a level that GI Baker exported. Written for Bevy 0.19; it needs the serde_json crate.
//!
//! Add `GiBakerPlugin`, then spawn `BakedLevel("folder/under/assets".into())`.

use bevy::{
    camera::visibility::VisibilityRange,
    gltf::GltfExtras,
    light::{IrradianceVolume, LightProbe},
    pbr::Lightmap,
    prelude::*,
};
use serde_json::Value;

/// What the default camera exposure divides by: 1.2 × 2^9.7. With it, the picture is as bright as Blender's.
pub const UNIT: f32 = 998.096;

pub struct GiBakerPlugin;

impl Plugin for GiBakerPlugin {
    fn build(&self, app: &mut App) {
        // The sky is in the bake.
        app.insert_resource(GlobalAmbientLight::NONE)
            .add_systems(Update, (load_levels, light_nodes));
    }
}

/// The export's folder, as an asset path.
#[derive(Component)]
pub struct BakedLevel(pub String);

fn load_levels(
    mut commands: Commands,
    assets: Res<AssetServer>,
    levels: Query<(Entity, &BakedLevel), Added<BakedLevel>>,
) {
    for (entity, level) in &levels {
        let scene = GltfAssetLabel::Scene(0).from_asset(format!("{}/scene.glb", level.0));
        commands
            .entity(entity)
            .insert(WorldAssetRoot(assets.load(scene)));
    }
}

#[allow(clippy::too_many_arguments, clippy::type_complexity)]
fn light_nodes(
    mut commands: Commands,
    assets: Res<AssetServer>,
    mut materials: ResMut<Assets<StandardMaterial>>,
    nodes: Query<(Entity, &GltfExtras, Option<&Children>), Added<GltfExtras>>,
    parents: Query<&ChildOf>,
    levels: Query<&BakedLevel>,
    meshes: Query<&MeshMaterial3d<StandardMaterial>>,
    mut lamps: Query<AnyOf<(&mut DirectionalLight, &mut PointLight, &mut SpotLight)>>,
) {
    for (node, extras, children) in &nodes {
        let Some(level) = parents
            .iter_ancestors(node)
            .find_map(|e| levels.get(e).ok())
        else {
            continue;
        };
        let extras: Value = serde_json::from_str(&extras.value).unwrap_or_default();
        let ours = &extras["gi_baker"];
        let image = |key: &str| -> Option<Handle<Image>> {
            Some(assets.load(format!("{}/{}", level.0, ours[key].as_str()?)))
        };
        let number = |key: &str, at: usize| ours[key][at].as_f64().unwrap_or_default() as f32;

        if let Some(voxels) = image("volume") {
            let volume = IrradianceVolume {
                voxels,
                intensity: UNIT,
                affects_lightmapped_meshes: false,
            };
            commands
                .entity(node)
                .insert((LightProbe::default(), volume));
        }
        // The loader makes a node's primitives and its lamp its children.
        for &child in children.into_iter().flatten() {
            if let (Some(image), Ok(handle)) = (image("lightmap"), meshes.get(child)) {
                #[allow(unused_mut)]
                if let Some(mut material) = materials.get_mut(&handle.0) {
                    material.lightmap_exposure = UNIT;
                }
                let [left, top, right, bottom] = [0, 1, 2, 3].map(|at| number("rect", at));
                commands.entity(child).insert(Lightmap {
                    image,
                    uv_rect: Rect::new(left, top, right, bottom),
                    bicubic_sampling: false,
                });
            }
            if ours["range"].is_array() {
                let range = VisibilityRange::abrupt(number("range", 0), number("range", 1));
                commands.entity(child).insert(range);
            }
            if let Ok((sun, point, spot)) = lamps.get_mut(child) {
                macro_rules! set_up {
                    ($($lamp:ident),*) => {$(
                        if let Some(mut lamp) = $lamp {
                            lamp.shadow_maps_enabled = true;
                            lamp.affects_lightmapped_mesh_diffuse = ours["baked"] != true;
                        }
                    )*};
                }
                set_up!(sun, point, spot);
            }
        }
    }
}
