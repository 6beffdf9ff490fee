vec3 state_color(int state) {
    if (state == VALID) return vec3(0.1, 0.6, 0.12);
    if (state == MOVED) return vec3(0.85, 0.7, 0.03);
    if (state == FILLED) return vec3(0.25, 0.1, 0.03);
    if (state == BURIED) return vec3(0.01);
    return state == CULLED ? vec3(0.2) : vec3(0.8, 0.02, 0.02);
}

#ifdef ENCODING
vec3 probe_light(int number, vec3 normal) {
    GiProbe probe = gi_black_probe(ENCODING);
    int count = ENCODING == GI_DIRECTIONAL_AO ? 1 : gi_term_count(ENCODING);
    for (int k = 0; k < count; k++) {
        int i = number * count + k;
        vec4 texel = texelFetch(light, ivec2(i % TABLE_WIDTH, i / TABLE_WIDTH), 0);
        probe.term[k] = texel.rgb;
        if (ENCODING == GI_DIRECTIONAL_AO) probe.term[1] = texel.aaa;
    }
    return gi_probe_diffuse(probe, normal);
}
#endif

void main() {
    int code = v_probe.y, state = code & STATE;
    float across = length(v_corner), pixel = fwidth(across);
    vec3 normal = v_corner.x * v_right + v_corner.y * cross(v_toward, v_right);
    normal = normalize(normal + sqrt(max(1.0 - across * across, 0.0)) * v_toward);

    // Blender's overlays take linear colours, after the view transform.
    float shape = 0.35 + 0.65 * max(dot(normal, normalize(v_toward + 0.6 * setup.up.xyz)), 0.0);
#ifdef ENCODING
    bool by_state = setup.sphere.y > 0.0 || state > FILLED;
    vec3 color = by_state ? shape * state_color(state) : gi_display(probe_light(v_probe.x, normal));
#else
    vec3 color = shape * (state == VALID ? vec3(0.75) : state_color(state));
#endif
    if ((code & FALLBACK) != 0 && min(abs(v_corner.x), abs(v_corner.y)) < 0.14) color = vec3(0.9, 0.05, 0.8);

    float edge = 1.0;
    if ((code & MAPPED) != 0) {
        color = mix(color, vec3(0.02, 0.35, 1.0), smoothstep(edge - pixel, edge, across));
        edge += RING;
    }
    if ((code & SELECTED) != 0) {
        color = mix(color, setup.selection.rgb, smoothstep(edge - pixel, edge, across));
        edge += RING;
    }
    if (across > edge) discard;
    result = vec4(color, behind != 0 ? 0.4 : 1.0);
}
