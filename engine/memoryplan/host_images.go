package memoryplan

import (
	"fmt"

	"github.com/dustin/go-humanize"

	"eddy/engine"
	"eddy/engine/device"
	"eddy/engine/imageproc"
	"eddy/engine/request"
)

// With a mask, these are held at the init image's own size: that image, the result, the mask and its opacity.
const inpaintingBytesPerPixel = 4 + 4 + 1 + 1

// hostImageMemory is the RAM, in bytes, that an init image or a reference image needs.
type hostImageMemory struct {
	imageSize     request.Size
	decodingBytes float64 // the peak before any network runs
	residentBytes float64 // while the networks run
}

func estimateHostImageMemory(settingKey, imageName string, hasMask bool) (hostImageMemory, error) {
	if imageName == "" {
		return hostImageMemory{}, nil
	}
	estimate := func(source imageproc.Source) (memory hostImageMemory, err error) {
		size, err := imageproc.ReadImageSize(source)
		if err != nil {
			return memory, err
		}
		decodedBytes, err := imageproc.EstimateDecodedBytes(source)
		memory.imageSize = request.NewSize(size)
		memory.residentBytes = float64(source.Size()) // the image store holds the file until an output is saved
		if hasMask {
			memory.residentBytes += inpaintingBytesPerPixel * memory.imageSize.Area()
		}
		memory.decodingBytes = memory.residentBytes + float64(decodedBytes)
		return memory, err
	}
	return request.ReadStoredImage(settingKey, imageName, estimate)
}

// CheckInitImageMemory rejects an init image that does not fit in RAM. It reads only the header of the stored file.
func CheckInitImageMemory(info engine.ModelInfo, imageName string, hasMask bool) error {
	memory, err := estimateHostImageMemory("image", imageName, hasMask)
	if err != nil {
		return err
	}
	subject := fmt.Sprintf("the %s init image", memory.imageSize)
	if hasMask {
		subject += " with its mask"
	}
	return request.NewSettingError("image", checkDecodingMemory(info, memory, subject))
}

// CheckReferenceImageMemory is CheckInitImageMemory for reference images, which are decoded one at a time.
func CheckReferenceImageMemory(info engine.ModelInfo, images request.ImageList) error {
	for _, name := range images.ListNames() {
		memory, err := estimateHostImageMemory(request.ReferenceImageKey, name, false)
		if err != nil {
			return err
		}
		subject := fmt.Sprintf("the %s reference image", memory.imageSize)
		if err := checkDecodingMemory(info, memory, subject); err != nil {
			return request.NewSettingError(request.ReferenceImageKey, err)
		}
	}
	return nil
}

func checkDecodingMemory(info engine.ModelInfo, memory hostImageMemory, subject string) error {
	host := info
	if info.OnGPU {
		cpu := device.NewCPU()
		host.Device = cpu.Name
		host.MemoryBudget = cpu.MemoryBudget
	}
	if host.CanFitInMemory(memory.decodingBytes) {
		return nil
	}
	reason := host.FormatMemoryError(memory.decodingBytes)
	return fmt.Errorf("%s %s; scale it down or crop it, or allow more memory", subject, reason)
}

// estimateDeviceImageMemory returns the part of the device's memory budget that the images of req occupy.
func estimateDeviceImageMemory(info engine.ModelInfo, req request.Request) hostImageMemory {
	if info.OnGPU {
		return hostImageMemory{}
	}
	memory, _ := estimateHostImageMemory("image", req.InitImage, req.Mask != "") // validation reports the error
	return memory
}

// EstimatePeakMemory returns the approximate peak device bytes of req. prepared has the overrides of req.
func EstimatePeakMemory(prepared engine.Model, req request.Request) float64 {
	info := prepared.Info()
	images := estimateDeviceImageMemory(info, req)
	return max(images.decodingBytes, images.residentBytes+prepared.EstimateMemory(info.ComputeMaxPassSize(req)))
}

// describeInitImageMemory completes a message about insufficient memory, or is empty if the image is negligible.
func describeInitImageMemory(images hostImageMemory, total float64) string {
	if images.residentBytes < total/10 {
		return ""
	}
	return fmt.Sprintf("; the %s init image takes %s of that, so scaling it down helps",
		images.imageSize, humanize.Bytes(uint64(images.residentBytes)))
}
