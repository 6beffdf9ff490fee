void main() {
    vec3 normal = gi_unit(cross(setup.across.xyz, setup.along.xyz));
    normal *= dot(normal, setup.eye.xyz - v_position * setup.eye.w) < 0.0 ? -1.0 : 1.0;
    GiLight light = light_of_volumes(gi_surface(v_position, normal, normal, 1.0, vec3(0.0)));
    result = vec4(gi_display(light.diffuse), 1.0);
}
