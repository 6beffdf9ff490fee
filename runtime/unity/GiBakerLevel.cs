// Applies a GI Baker export. Unity saves none of these assignments in a scene, so they are made on every load.

using System;
using System.Collections.Generic;
using System.Linq;
using UnityEngine;
using UnityEngine.Rendering;

namespace GiBaker
{
    [ExecuteAlways]
    public class GiBakerLevel : MonoBehaviour
    {
        [Serializable] public class Page { public Texture2D color, direction, shadowmask; }
        [Serializable] public class Surface { public Renderer renderer; public int page; public Vector4 scaleOffset; }
        [Serializable] public class Lamp { public Light light; public bool baked; public int channel; }

        [Tooltip("Lit by the probes, wherever they go")] public List<Renderer> moving = new List<Renderer>();
        [HideInInspector] public Page[] pages;
        [HideInInspector] public List<Surface> surfaces = new List<Surface>();
        [HideInInspector] public List<Lamp> lamps = new List<Lamp>();

        // The probes are the corners of a k-d tree's cells. A node has 6 bounds and 2 links: the axis that it
        // cuts and its lower child, or -1 and its cell. A cell has 8 corners, and a probe 27 numbers of light.
        [HideInInspector] public float[] axes, bounds, probeLight;
        [HideInInspector] public int[] links, corners;

        MaterialPropertyBlock block;
        readonly SphericalHarmonicsL2[] harmonics = new SphericalHarmonicsL2[1];

        void OnEnable()
        {
            if (pages == null) return;
            var others = LightmapSettings.lightmaps;
            // Pages that are already there, from another copy or an earlier load, keep their place.
            var added = pages.Where(page => others.All(other => other.lightmapColor != page.color))
                .Select(page => new LightmapData
                    { lightmapColor = page.color, lightmapDir = page.direction, shadowMask = page.shadowmask })
                .ToArray();
            var all = others.Concat(added).ToArray();
            LightmapSettings.lightmaps = all;
            LightmapSettings.lightmapsMode = all.All(data => data.lightmapDir != null)
                ? LightmapsMode.CombinedDirectional : LightmapsMode.NonDirectional;
            foreach (var surface in surfaces.Where(s => s.renderer))
            {
                var color = pages[surface.page].color;
                surface.renderer.lightmapIndex = Array.FindIndex(all, data => data.lightmapColor == color);
                surface.renderer.lightmapScaleOffset = surface.scaleOffset;
            }
            foreach (var lamp in lamps.Where(l => l.light && (l.baked || l.channel >= 0)))
                lamp.light.bakingOutput = new LightBakingOutput
                {
                    isBaked = true,
                    lightmapBakeType = LightmapBakeType.Mixed,
                    // A subtractive lamp lights only what has no lightmap.
                    mixedLightingMode = lamp.baked ? MixedLightingMode.Subtractive : MixedLightingMode.Shadowmask,
                    occlusionMaskChannel = lamp.channel,
                    probeOcclusionLightIndex = -1,
                };
        }

        void LateUpdate()
        {
            if (links == null || links.Length == 0) return;
            block = block ?? new MaterialPropertyBlock();
            foreach (var target in moving)
            {
                if (!target) continue;
                harmonics[0] = Sample(target.bounds.center);
                target.lightProbeUsage = LightProbeUsage.CustomProvided;
                target.GetPropertyBlock(block);
                block.CopySHCoefficientArraysFrom(harmonics);
                target.SetPropertyBlock(block);
            }
        }

        /// The light at a world position. The level may be moved, but not turned.
        public SphericalHarmonicsL2 Sample(Vector3 position)
        {
            Vector3 local = transform.InverseTransformPoint(position), at = Vector3.zero;
            for (int k = 0; k < 3; k++)
                at[k] = axes[3 * k] * local.x + axes[3 * k + 1] * local.y + axes[3 * k + 2] * local.z;
            int node = 0;
            while (links[2 * node] >= 0)
            {
                int axis = links[2 * node], lower = links[2 * node + 1];
                node = at[axis] <= bounds[6 * lower + 3 + axis] ? lower : lower + 1;
            }
            for (int k = 0; k < 3; k++)
                at[k] = Mathf.InverseLerp(bounds[6 * node + k], bounds[6 * node + 3 + k], at[k]);

            var result = new SphericalHarmonicsL2();
            for (int corner = 0; corner < 8; corner++)
            {
                float weight = 1;
                for (int k = 0; k < 3; k++) weight *= (corner >> k & 1) == 1 ? at[k] : 1 - at[k];
                int start = 27 * corners[8 * links[2 * node + 1] + corner];
                for (int i = 0; i < 27; i++) result[i / 9, i % 9] += weight * probeLight[start + i];
            }
            return result;
        }
    }
}
