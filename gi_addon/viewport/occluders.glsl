// The texture occluders holds their counts, four texels about each prop, two about each capsule, and then the props' values.
#define GI_PROPS int
#define GI_PROP_TEXEL(from, prop, cell) occluder_texel(from + cell.x + 16 * (cell.y + 16 * (cell.z + 16 * prop)))

vec4 occluder_texel(int number) {
    return texelFetch(occluders, ivec2(number % TABLE_WIDTH, number / TABLE_WIDTH), 0);
}

#include "occlusion.glsl"

float occluded(vec4 map, vec3 position, vec3 normal) {
    ivec4 head = ivec4(occluder_texel(0));
    vec4 volumes = vec4(0.0, 0.0, 0.0, 1.0);
    vec4 capsules = volumes;
    for (int i = 0; i < head.x; i++) {
        GiProp prop;
        prop.x = occluder_texel(4 * i + 1);
        prop.y = occluder_texel(4 * i + 2);
        prop.z = occluder_texel(4 * i + 3);
        prop.size = occluder_texel(4 * i + 4);
        volumes = gi_occlusion_join(volumes, gi_occlusion_prop(prop, head.z, position));
    }
    for (int i = 0; i < head.y; i++) {
        vec4 start = occluder_texel(1 + 4 * head.x + 2 * i);
        vec3 end = occluder_texel(2 + 4 * head.x + 2 * i).xyz;
        capsules = gi_occlusion_join(capsules, gi_occlusion_capsule(start.xyz, end, start.w, position));
    }
    return gi_occlusion(map, volumes, capsules, normal);
}
