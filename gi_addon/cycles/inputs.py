"""What the digest of a scene knows about Cycles' inputs. Whatever is not listed here counts."""

import bpy

# Properties that no bake reads, or whose effect is digested by other means. A name that ends in _ is a prefix.
HARMLESS = {
    bpy.types.ID: "name name_full id_type session_uid is_evaluated original users use_fake_user use_extra_user tag"
    " is_embedded_data is_linked_packed is_missing is_runtime_data is_editable is_library_indirect library library_"
    " asset_data override_library preview animation_data gi_baker",
    # Its place, shape and materials are read from the dependency graph, and its light links from their collections.
    bpy.types.Object: "data parent parent_ use_parent_ use_camera_lock_parent track_axis up_axis material_slots active_"
    " location rotation_ scale dimensions delta_ lock_ matrix_ bound_box modifiers shader_effects constraints pose"
    " vertex_groups empty_ image_user use_empty_ field collision soft_body particle_systems rigid_body rigid_body_"
    " use_simulation_cache hide_viewport hide_select hide_probe_ hide_surface_pick instance_ use_instance_ display"
    " display_ show_ mode use_shape_key_edit_mode use_mesh_mirror_ use_dynamic_topology_sculpting lineart lightgroup"
    " light_linking animation_visualization motion_path selection_sets is_from_ is_instancer",
    # The arrays are read in bulk.
    bpy.types.Mesh: "vertices edges loops polygons vertex_normals polygon_normals corner_normals loop_ uv_layers"
    " uv_layer_ vertex_colors skin_vertices attributes color_attributes materials shape_keys remesh_ use_remesh_"
    " use_mirror_ radial_symmetry use_paint_ total_ is_editmode",
    bpy.types.Curves: "curves points position_data curve_offset_data normals attributes color_attributes materials"
    " surface surface_ use_mirror_ use_sculpt_ selection_domain",
    bpy.types.PointCloud: "points attributes color_attributes materials",
    bpy.types.Material: "node_tree preview_ use_preview_ texture_paint_ paint_ grease_pencil lineart line_"
    " diffuse_color metallic roughness specular_",
    bpy.types.World: "node_tree lightgroup mist_settings light_settings",
    bpy.types.Light: "node_tree show_",
    # Its pixels are read from its files. Asking for its size would load them.
    bpy.types.Image: "filepath filepath_raw file_format packed_file packed_files pixels size resolution depth channels"
    " has_data is_dirty is_float bindcode frame_duration render_slots type use_view_as_render display_aspect",
    bpy.types.UDIMTile: "size channels label",
    bpy.types.Node: "name label location location_absolute width height dimensions select parent color color_tag"
    " use_custom_color hide show_ inputs outputs internal_links warning_propagation bl_ panel_states node_tree",
    bpy.types.CurveMapPoint: "select",
    bpy.types.RenderSettings: "resolution_ pixel_aspect_ image_settings ffmpeg filepath file_extension is_movie_format"
    " fps fps_base frame_map_ threads threads_mode border_ use_border use_crop_to_border use_stamp use_stamp_ stamp_"
    " metadata_input sequencer_ use_sequencer_ compositor_ views stereo_views motion_blur_ use_lock_interface bake"
    " preview_pixel_size simplify_subdivision simplify_child_particles dither_intensity line_thickness line_thickness_",
    bpy.types.ViewLayer: "name objects layer_collection active_ depsgraph eevee freestyle_settings aovs lightgroups"
    " use_pass_ pass_ cycles",
}

_SELF_CONTAINED = """
AddShader AmbientOcclusion Background Bevel Blackbody BrightContrast BsdfAnisotropic BsdfDiffuse BsdfGlass BsdfHair
BsdfHairPrincipled BsdfMetallic BsdfPrincipled BsdfRayPortal BsdfRefraction BsdfSheen BsdfToon BsdfTranslucent
BsdfTransparent Bump Clamp CombineColor CombineHSV CombineRGB CombineXYZ Displacement EeveeSpecular Emission
FloatCurve Fresnel Gamma Group HairInfo Holdout HueSaturation Invert LayerWeight LightFalloff LightPath MapRange
Mapping Math Mix MixRGB MixShader NewGeometry Normal OutputLight OutputMaterial OutputWorld PointInfo RGB RGBCurve
RGBToBW RadialTiling SeparateColor SeparateHSV SeparateRGB SeparateXYZ ShaderToRGB SubsurfaceScattering TexBrick
TexChecker TexEnvironment TexGabor TexGradient TexImage TexMagic TexNoise TexSky TexVoronoi TexWave TexWhiteNoise
ValToRGB Value VectorCurve VectorDisplacement VectorMath VectorRotate VolumeAbsorption VolumeCoefficients
VolumePrincipled VolumeScatter Wavelength
"""
# Shader nodes whose result follows from their own properties and inputs, and from the ray and the surface.
SELF_CONTAINED = {"NodeReroute", "NodeGroupInput", "NodeGroupOutput"}
SELF_CONTAINED |= {f"ShaderNode{name}" for name in _SELF_CONTAINED.split()}
# Those that ask about the object, or name an attribute of its geometry.
ASKING = {
    f"ShaderNode{name}"
    for name in ("Attribute", "NormalMap", "ObjectInfo", "Tangent", "TexCoord", "UVMap", "VertexColor")
}

# Object types that Cycles does not draw. A curve or text with faces comes round again as a mesh.
UNDRAWN: tuple[str, ...] = (
    "EMPTY",
    "ARMATURE",
    "CAMERA",
    "LATTICE",
    "SPEAKER",
    "LIGHT_PROBE",
    "GPENCIL",
    "GREASEPENCIL",
)
UNDRAWN += ("CURVE", "SURFACE", "FONT", "META")
