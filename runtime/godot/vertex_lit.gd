@tool
extends EditorScenePostImport
## Runs when Godot imports scene.glb, and gives vertex-lit meshes materials that read their baked light.

var _shaders := {}
var _materials := {}


func _post_import(scene: Node) -> Object:
	for node: MeshInstance3D in scene.find_children("*", "MeshInstance3D", true, false):
		if node.get_meta("extras", {}).get("vertex_lit", false):
			for surface in node.mesh.get_surface_count():
				node.mesh.surface_set_material(surface, _converted(node.mesh.surface_get_material(surface)))
	return scene


func _converted(imported: Material) -> Material:
	if not _materials.has(imported):
		var plain: StandardMaterial3D = imported if imported is StandardMaterial3D else StandardMaterial3D.new()
		var material := ShaderMaterial.new()
		material.resource_name = plain.resource_name
		material.shader = _shader(plain)
		# The uniforms are named after StandardMaterial3D's properties.
		for uniform in material.shader.get_shader_uniform_list():
			material.set_shader_parameter(uniform.name, plain.get(uniform.name))
		_materials[imported] = material
	return _materials[imported]


func _shader(plain: StandardMaterial3D) -> Shader:
	var cut_out := plain.transparency == BaseMaterial3D.TRANSPARENCY_ALPHA_SCISSOR
	var features := {
		DOUBLE_SIDED = plain.cull_mode == BaseMaterial3D.CULL_DISABLED,
		EMITS = plain.emission_enabled,
		NORMAL_MAPPED = plain.normal_enabled,
		CUT_OUT = cut_out,
		BLENDED = plain.transparency != BaseMaterial3D.TRANSPARENCY_DISABLED and not cut_out,
	}
	var head := "shader_type spatial;\n"
	for feature in features:
		if features[feature]:
			head += "#define %s\n" % feature
	if not _shaders.has(head):
		var body := get_source_file().get_base_dir().path_join("vertex_lit.gdshaderinc")
		_shaders[head] = Shader.new()
		_shaders[head].code = head + FileAccess.get_file_as_string(body)
	return _shaders[head]
