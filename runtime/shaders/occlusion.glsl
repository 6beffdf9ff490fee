// GI Baker: the occlusion of moving things. Needs lightmaps.glsl before it. See LICENSE in the runtime folder.
//
// Directional AO is four numbers, as in the ao_directional layer: AO(n) = w + dot(xyz, n). Open air is (0, 0, 0, 1).

#ifndef GI_OCCLUSION
#define GI_OCCLUSION

// Define both first to keep the texels in some other way.
#ifndef GI_PROPS
#define GI_PROPS sampler3D
#define GI_PROP_TEXEL(from, prop, cell) texelFetch(from, cell + ivec3(0, 0, 16 * prop), 0)
#endif

// The box of a prop, where that instance is now.
struct GiProp {
    vec4 x;     // a unit axis of the box, and that coordinate of its centre
    vec4 y;
    vec4 z;
    vec4 size;  // w is the number of the prop in lighting.json
};

// The product of two. Start from open air, and join every volume or capsule to it.
vec4 gi_occlusion_join(vec4 a, vec4 b) {
    return vec4(a.w * b.xyz + b.w * a.xyz, a.w * b.w + 0.75 * dot(a.xyz, b.xyz));
}

vec4 gi_occlusion_prop(GiProp prop, GI_PROPS props, vec3 position) {
    vec3 offset = position - vec3(prop.x.w, prop.y.w, prop.z.w);
    vec3 local = 16.0 * vec3(dot(prop.x.xyz, offset), dot(prop.y.xyz, offset), dot(prop.z.xyz, offset)) / prop.size.xyz;
    float fade = min(16.0 - 2.0 * max(abs(local.x), max(abs(local.y), abs(local.z))), 1.0);
    vec4 sum = vec4(0.0, 0.0, 0.0, 1.0);
    if (fade > 0.0) {
        vec3 at = clamp(local + 7.5, 0.0, 15.0);
        sum.w -= fade;
        for (int i = 0; i < 8; i++) {
            vec3 corner = min(floor(at), 14.0) + vec3(ivec3(i % 2, i / 2 % 2, i / 4));
            vec3 near = 1.0 - abs(at - corner);
            sum += GI_PROP_TEXEL(props, int(prop.size.w), ivec3(corner)) * (near.x * near.y * near.z * fade);
        }
    }
    return vec4(prop.x.xyz * sum.x + prop.y.xyz * sum.y + prop.z.xyz * sum.z, sum.w);
}

// The vector form factor of a thin rod in closed form, plus a half sphere at each end.
vec4 gi_occlusion_capsule(vec3 start, vec3 end, float radius, vec3 position) {
    vec3 axis = gi_unit(end - start + vec3(0.0, 0.0, 1e-9));
    float along = dot(start - position, axis);
    vec3 across = start - position - along * axis;
    float height = max(length(across), 1e-3 * radius);
    vec3 sum = vec3(0.0, 0.0, 0.0);
    for (int i = 0; i < 2; i++) {
        float side = float(2 * i - 1);
        float reach = along + float(i) * length(end - start);
        float away = length(vec2(height, reach));
        float sine = reach / away;
        vec3 rod = (atan(reach / height) + sine * height / away) * across / height + sine * sine * axis;
        sum += side * radius / (3.14159265 * height) * rod;
        sum += radius * radius * (1.0 - side * sine) / (2.0 * away * away * away) * (across + reach * axis);
    }
    float size = min(length(sum), 1.0);
    return vec4(-0.5 * size * gi_unit(sum), 0.5 + 0.5 * sqrt(1.0 - size));
}

// An AO map, volumes and capsules together, at the shading normal. Pass open air for any that is missing.
float gi_occlusion(vec4 map, vec4 volumes, vec4 capsules, vec3 normal) {
    return gi_ao_directional(gi_occlusion_join(gi_occlusion_join(map, volumes), capsules), normal);
}

#endif
