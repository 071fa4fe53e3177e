"""Write engine/metadata/testdata with Pillow, which A1111 and ComfyUI save their images with."""

from pathlib import Path

from PIL import ExifTags, Image, PngImagePlugin

OUTPUT_DIRECTORY = Path(__file__).parent.parent / "engine/metadata/testdata"
INFOTEXT = (
    "a fox, 猫\nin snow <lora:ink:0.8>\nNegative prompt: blurry, dull\n"
    "Steps: 25, Sampler: DPM++ 2M, Schedule type: Karras, CFG scale: 6.5, Seed: 4294967295, Size: 512x768, "
    'Model hash: 0123456789, Model: "dream, v8", Variation seed: 3, Variation seed strength: 0.1, Clip skip: 2, '
    'Lora hashes: "ink: 0123456789ab", Version: v1.10.1'
)


def save_images(name: str, keyword: str, text: str, exif: Image.Exif) -> None:
    image = Image.new("RGB", (16, 16), "orange")
    chunks = PngImagePlugin.PngInfo()
    chunks.add_text(keyword, text)
    image.save(OUTPUT_DIRECTORY / f"{name}.png", pnginfo=chunks)
    for suffix in ("jpg", "webp"):
        image.save(OUTPUT_DIRECTORY / f"{name}.{suffix}", exif=exif)


def main() -> None:
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.UserComment] = b"UNICODE\0" + INFOTEXT.encode("utf-16-be")
    save_images("a1111", "parameters", INFOTEXT, exif)

    graph = (OUTPUT_DIRECTORY / "comfy.json").read_text()
    exif = Image.Exif()
    exif[ExifTags.Base.Model] = "prompt:" + graph
    save_images("comfy", "prompt", graph, exif)


if __name__ == "__main__":
    main()
