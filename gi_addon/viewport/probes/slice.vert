void main() {
    v_position = setup.middle.xyz + setup.across.xyz * corner.x + setup.along.xyz * corner.y;
    gl_Position = setup.view_projection * vec4(v_position, 1.0);
}
