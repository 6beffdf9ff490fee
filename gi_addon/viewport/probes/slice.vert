void main() {
    v_position = plane.middle.xyz + plane.across.xyz * corner.x + plane.along.xyz * corner.y;
    gl_Position = plane.view_projection * vec4(v_position, 1.0);
}
