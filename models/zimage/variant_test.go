package zimage

import "testing"

func TestIdentifyVariant(t *testing.T) {
	for expected, names := range map[variant][]string{
		baseVariant: {
			"Tongyi-MAI/Z-Image", "z_image_bf16", "z-image-Q4_K_M", "portraits_zibV1", "Z-Image-Base-mix",
			"z_image_de_turbo_v1", "Z-Image-Turbo-undistilled", "zimage-non-distilled",
		},
		turboVariant: {
			"Tongyi-MAI/Z-Image-Turbo", "z_image_turbo_bf16", "z_image_fp8_turbo", "portraits_zit", "turbo-based-mix",
			"Z-Image-Base-Distilled-8steps", "database/Z-Image-Turbo",
		},
		unknownVariant: {"portraits_v2"},
	} {
		for _, name := range names {
			if actual := identifyVariant(name); actual != expected {
				t.Errorf("variant of %s = %d, expected %d", name, actual, expected)
			}
		}
	}
}
