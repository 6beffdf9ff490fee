// One square per probe, facing the eye. The fragment stage rounds it.
void main() {
    vec4 row = texelFetch(probes, ivec2(gl_InstanceID % TABLE_WIDTH, gl_InstanceID / TABLE_WIDTH), 0);
    int code = int(row.w);
    v_probe = ivec2(gl_InstanceID, code);
    float radius = setup.sphere.x * ((code & STATE) > FILLED ? 0.6 : 1.0);

    vec3 toward = setup.eye.xyz - row.xyz * setup.eye.w;
    bool around_eye = setup.eye.w > 0.0 && length(toward) < 2.0 * radius;
    v_toward = normalize(toward);
    v_right = normalize(cross(setup.up.xyz, v_toward));
    v_corner = corner * OUTERMOST;
    gl_Position = setup.view_projection * vec4(row.xyz + radius * (v_corner.x * v_right + v_corner.y * cross(v_toward, v_right)), 1.0);

    bool wanted = (code & SELECTED) != 0 || (behind == 0 && distance(row.xyz, setup.reach.xyz) <= setup.reach.w);
    if ((code & SHOWN) == 0 || !wanted || around_eye) gl_Position = vec4(2.0, 2.0, 2.0, 1.0);
}
