// All volumes lie in the texture probe_table: their count, seven texels about each, and then their blocks.
// A grid is the row on which its block starts.
#define GI_GRID int
#define GI_LIGHT_TEXEL(from, volume, cell, k) grid_texel(from, volume.resolution.xyz, cell, k)
#define GI_STATE_TEXEL(from, volume, cell) grid_texel(from, volume.resolution.xyz, cell, 0)
#define GI_MAP_TEXEL(from, volume, map, at) table_texel(int(volume.more.w), (map * 17 + at.y) * 16 + at.x)

vec4 table_texel(int row, int number) {
    return texelFetch(probe_table, ivec2(number % TABLE_WIDTH, row + number / TABLE_WIDTH), 0);
}

vec4 grid_texel(int row, vec3 resolution, ivec3 cell, int term) {
    ivec3 count = ivec3(resolution);
    return table_texel(row, cell.x + count.x * (cell.y + count.y * (cell.z + count.z * term)));
}

#include "volumes.glsl"

GiLight light_of_volumes(GiSurface surface) {
    GiLight light = gi_no_light();
    int count = int(table_texel(0, 0).x);
    // Twice through the list, since the fallback probe comes after every volume.
    for (int turn = 0; turn < 2 * count; turn++) {
        int first = 1 + 7 * (turn % count);
        GiVolume volume;
        volume.x = table_texel(0, first);
        volume.y = table_texel(0, first + 1);
        volume.z = table_texel(0, first + 2);
        volume.size = table_texel(0, first + 3);
        volume.resolution = table_texel(0, first + 4);
        volume.more = table_texel(0, first + 5);
        ivec2 rows = ivec2(table_texel(0, first + 6).xy);
        if (turn < count) {
            light = gi_add_volume(light, surface, volume, rows.x, rows.y, probe_table);
        } else {
            light = gi_add_fallback(light, surface, volume, rows.x);
        }
    }
    return light;
}
