// GI Baker: the decode functions for HLSL. See LICENSE in the runtime folder.
//
// Keep the .glsl files beside this one. Both languages compile the same text, so they cannot drift apart.

#ifndef GI_BAKER_HLSL
#define GI_BAKER_HLSL

#define vec2 float2
#define vec3 float3
#define vec4 float4

#include "lightmaps.glsl"

#undef vec2
#undef vec3
#undef vec4

#endif
