extends SceneTree
## Renders the shots listed in res://shots.json, each to res://N.rgb as float32. See godot.py.


func _initialize() -> void:
	_run.call_deferred()


func _run() -> void:
	var view := SubViewport.new()
	view.own_world_3d = true
	view.use_hdr_2d = true
	view.positional_shadow_atlas_size = 1024
	view.render_target_update_mode = SubViewport.UPDATE_ALWAYS
	root.add_child(view)
	var camera := Camera3D.new()
	view.add_child(camera)
	camera.environment = Environment.new()
	camera.environment.background_mode = Environment.BG_COLOR
	camera.environment.reflected_light_source = Environment.REFLECTION_SOURCE_DISABLED

	# A small white card, which moves as a game's object would.
	var card := MeshInstance3D.new()
	card.mesh = QuadMesh.new()
	card.mesh.size = Vector2(0.04, 0.04)
	card.mesh.material = StandardMaterial3D.new()
	card.mesh.material.metallic_specular = 0.0
	card.gi_mode = GeometryInstance3D.GI_MODE_DYNAMIC
	view.add_child(card)

	var level: Node3D
	var shots: Array = JSON.parse_string(FileAccess.get_file_as_string("res://shots.json"))
	for number in shots.size():
		var shot: Dictionary = shots[number]
		if level == null or level.scene_file_path != shot.scene:
			if level:
				level.free()
			level = load(shot.scene).instantiate()
			view.add_child(level)
		level.transform = _transform(shot.level)
		view.size = Vector2i(shot.size[0], shot.size[1])
		view.msaa_3d = Viewport.MSAA_4X if shot.smooth else Viewport.MSAA_DISABLED
		camera.environment.background_color = Color(shot.background[0], shot.background[1], shot.background[2]).linear_to_srgb()
		camera.environment.tonemap_exposure = shot.exposure
		camera.transform = level.transform * _transform(shot.camera)
		camera.set_perspective(shot.fov, shot.near, shot.far)
		card.visible = shot.card != null
		if card.visible:
			card.transform = camera.transform.translated_local(Vector3(0, 0, -shot.card))
		for frame in 3:
			await RenderingServer.frame_post_draw
		var image := view.get_texture().get_image()
		image.convert(Image.FORMAT_RGBF)
		FileAccess.open("res://%d.rgb" % number, FileAccess.WRITE).store_buffer(image.get_data())
	quit()


func _transform(columns: Array) -> Transform3D:
	var axes := columns.map(func(column): return Vector3(column[0], column[1], column[2]))
	return Transform3D(axes[0], axes[1], axes[2], axes[3])
