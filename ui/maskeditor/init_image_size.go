package maskeditor

import (
	"context"
	"image"

	"eddy/engine"
	"eddy/engine/modelcache"
	"eddy/ui/widgets"
)

// PreserveInitImage keeps the init image and its mask, or their absence, while loadForm fills the form for another
// model. It does no I/O.
func (p *InitImagePanel) PreserveInitImage(loadForm func()) {
	previousNames := p.names
	isModelSwitch := p.form.HasModel()
	loadForm()
	if !isModelSwitch || p.names == previousNames {
		return
	}
	values := p.buildFieldValues(previousNames)
	p.form.SetFieldValues(values)
	if !p.isImageSizeUnknown(previousNames.image) {
		return
	}
	p.loadImageSize(previousNames.image, func() {
		isEdited := p.names != previousNames || p.form.Field("size").Text() != values["size"]
		if !isEdited {
			p.form.SetFieldValues(p.buildFieldValues(previousNames))
		}
	})
}

// buildFieldValues returns the field values that select names. The size matches the init image if imageSizes has it,
// and is otherwise the default.
func (p *InitImagePanel) buildFieldValues(names storedNames) map[string]string {
	info := p.deps.ActiveModel.Info()
	size := p.ComputeDefaultSize()
	if imageSize, ok := p.imageSizes[names.image]; ok {
		size = info.FitSizeToImage(imageSize)
	}
	return map[string]string{"image": names.image, "mask": names.mask, "size": size.String()}
}

func (p *InitImagePanel) isImageSizeUnknown(name string) bool {
	_, isCached := p.imageSizes[name]
	return name != "" && !isCached
}

// loadImageSize caches the size of the stored image, and then calls onDone, even if the image is unreadable.
func (p *InitImagePanel) loadImageSize(name string, onDone func()) {
	p.deps.Scheduler.DiskQueue.EnqueueJob(func(context.Context) {
		imageSize, err := engine.ReadInitImageSize(name)
		widgets.RunOnUIThread(func() {
			if err == nil {
				p.imageSizes[name] = imageSize
			}
			onDone()
		})
	})
}

// prefetchImageSize caches the size of the stored image for PreserveInitImage. It uses the queue of model loads, so
// that it completes before any later model switch, and a generation that waits for that switch has the right size.
func (p *InitImagePanel) prefetchImageSize(name string) {
	if !p.isImageSizeUnknown(name) {
		return
	}
	var imageSize image.Point
	p.deps.Scheduler.SubmitLookupJob(func(context.Context, *modelcache.ModelCache) (err error) {
		imageSize, err = engine.ReadInitImageSize(name)
		return err
	}, func(err error) {
		if err == nil { // the form's validation shows the error under the field
			p.imageSizes[name] = imageSize
		}
	})
}
