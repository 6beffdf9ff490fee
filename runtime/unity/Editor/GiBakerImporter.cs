// Turns a GI Baker export's level.gilevel into a prefab, and gives its lightmaps their import settings.

using System;
using System.IO;
using System.Linq;
using UnityEditor;
using UnityEditor.AssetImporters;
using UnityEngine;

namespace GiBaker
{
    [Serializable]
    public class LevelFile
    {
        [Serializable] public class Page { public string color, direction, shadowmask; }
        [Serializable] public class Item { public string name, lodGroup; public int page, lod; public Vector4 scaleOffset; }
        [Serializable] public class Probes { public string axes, bounds, links, corners, light; }
        [Serializable]
        public class Lamp
        {
            public string name;
            public int type, channel;
            public Vector3 position, forward;
            public Color color;
            public float intensity, range, innerAngle, angle;
            public bool baked;
        }

        public int version;
        public bool compress;
        public Page[] pages;
        public Item[] objects;
        public Lamp[] lamps;
        public Probes probes;

        public static LevelFile Read(string path) => JsonUtility.FromJson<LevelFile>(File.ReadAllText(path));
    }

    [ScriptedImporter(1, "gilevel", 5000)]
    public class GiBakerImporter : ScriptedImporter
    {
        public override void OnImportAsset(AssetImportContext context)
        {
            var file = LevelFile.Read(context.assetPath);
            var scene = Beside<GameObject>(context, "scene.glb");
            if (file.version != 1 || !scene)
            {
                context.LogImportError("GI Baker needs the glTFast package, and the scripts that came with this level.");
                return;
            }
            var root = new GameObject("Level");
            // A node with several materials may come in as several renderers under its name.
            var nodes = Instantiate(scene, root.transform).GetComponentsInChildren<Transform>(true);
            var named = nodes.ToLookup(node => node.name);
            Func<LevelFile.Item, Renderer[]> renderers = item => (nodes.Length == 1 ? nodes : named[item.name])
                .SelectMany(node => node.GetComponentsInChildren<Renderer>(true)).Distinct().ToArray();

            var level = root.AddComponent<GiBakerLevel>();
            level.pages = file.pages.Select(page => new GiBakerLevel.Page
            {
                color = Beside<Texture2D>(context, page.color),
                direction = Beside<Texture2D>(context, page.direction),
                shadowmask = Beside<Texture2D>(context, page.shadowmask),
            }).ToArray();
            foreach (var item in file.objects)
                foreach (var renderer in renderers(item))
                    if (item.page < 0) level.moving.Add(renderer);
                    else level.surfaces.Add(new GiBakerLevel.Surface
                        { renderer = renderer, page = item.page, scaleOffset = item.scaleOffset });

            foreach (var group in file.objects.Where(item => item.lodGroup != "").GroupBy(item => item.lodGroup))
            {
                var steps = group.GroupBy(item => item.lod).OrderBy(step => step.Key).ToArray();
                var lods = Child(root, "LOD " + group.Key).AddComponent<LODGroup>();
                lods.SetLODs(steps.Select((step, k) =>
                    new LOD(k + 1 < steps.Length ? 0.1f / (1 << k) : 0, step.SelectMany(renderers).ToArray())).ToArray());
                lods.RecalculateBounds();
            }
            foreach (var lamp in file.lamps)
            {
                var light = Child(root, lamp.name).AddComponent<Light>();
                light.transform.SetPositionAndRotation(lamp.position, Quaternion.LookRotation(lamp.forward));
                light.type = (LightType)lamp.type;
                light.color = lamp.color.gamma;
                light.intensity = lamp.intensity;
                light.range = lamp.range;
                light.spotAngle = lamp.angle;
                light.innerSpotAngle = lamp.innerAngle;
                light.shadows = LightShadows.Soft;
                level.lamps.Add(new GiBakerLevel.Lamp { light = light, baked = lamp.baked, channel = lamp.channel });
            }
            level.axes = Unpack<float>(file.probes.axes);
            level.bounds = Unpack<float>(file.probes.bounds);
            level.probeLight = Unpack<float>(file.probes.light);
            level.links = Unpack<int>(file.probes.links);
            level.corners = Unpack<int>(file.probes.corners);
            context.AddObjectToAsset("level", root);
            context.SetMainObject(root);
        }

        static T Beside<T>(AssetImportContext context, string name) where T : UnityEngine.Object
        {
            if (string.IsNullOrEmpty(name)) return null;
            var path = Path.GetDirectoryName(context.assetPath).Replace('\\', '/') + "/" + name;
            context.DependsOnArtifact(path);
            return AssetDatabase.LoadAssetAtPath<T>(path);
        }

        static GameObject Child(GameObject parent, string name)
        {
            var child = new GameObject(name);
            child.transform.SetParent(parent.transform, false);
            return child;
        }

        static T[] Unpack<T>(string text)
        {
            var bytes = Convert.FromBase64String(text);
            var values = new T[bytes.Length / 4];
            Buffer.BlockCopy(bytes, 0, values, 0, bytes.Length);
            return values;
        }
    }

    public class GiBakerTextures : AssetPostprocessor
    {
        void OnPreprocessTexture()
        {
            var folder = Path.GetDirectoryName(assetPath);
            var level = Path.Combine(folder, "..", "level.gilevel");
            if (Path.GetFileName(folder) != "lightmaps" || !File.Exists(level)) return;
            var name = Path.GetFileNameWithoutExtension(assetPath);
            var importer = (TextureImporter)assetImporter;
            importer.textureType = name.EndsWith("color") ? TextureImporterType.Lightmap
                : name.EndsWith("direction") ? TextureImporterType.DirectionalLightmap : TextureImporterType.Shadowmask;
            importer.textureCompression = LevelFile.Read(level).compress && !name.StartsWith("vertex")
                ? TextureImporterCompression.CompressedHQ : TextureImporterCompression.Uncompressed;
            // Unity's own mip levels and scaling would blend charts.
            importer.mipmapEnabled = false;
            importer.npotScale = TextureImporterNPOTScale.None;
            importer.maxTextureSize = 16384;
            importer.wrapMode = TextureWrapMode.Clamp;
        }
    }
}
