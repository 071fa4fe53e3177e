package generate

import (
	"context"
	"image"
	"os"
	"slices"
	"time"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/container"
	"fyne.io/fyne/v2/theme"
	"fyne.io/fyne/v2/widget"

	"eddy/engine/gallery"
	"eddy/engine/queue"
	"eddy/ui/widgets"
)

const (
	maxThumbnailCount = 60
	loadTimeout       = 100 * time.Millisecond // the maximum delay of the first frame
)

// A thumbnailBar lists the saved images, newest first.
type thumbnailBar struct {
	onSelected  func(path string)
	row         *fyne.Container // of *thumbnail
	placeholder *fyne.Container
	scroll      *container.Scroll
	view        fyne.CanvasObject

	loadedThumbnails chan loadedThumbnail // decoded by loadRecentImages, and not yet inserted
	loadDone         chan struct{}        // closed when loadRecentImages returns
}

type loadedThumbnail struct {
	path  string
	image *image.RGBA
}

func newThumbnailBar(onSelected func(path string)) *thumbnailBar {
	b := &thumbnailBar{
		onSelected:       onSelected,
		row:              container.NewHBox(),
		loadedThumbnails: make(chan loadedThumbnail, maxThumbnailCount),
		loadDone:         make(chan struct{}),
	}
	b.scroll = container.NewHScroll(widgets.WithPadding(10, widgets.Margin-3, b.row))
	b.placeholder = container.NewCenter(&widget.Label{
		Text:       "Generated images appear here.",
		Importance: widget.LowImportance,
		SizeName:   theme.SizeNameCaptionText,
	})
	b.placeholder.Hide() // until the output directory is known to be empty
	b.view = widgets.WithMinHeight(thumbnailSize+26, container.NewStack(b.placeholder, b.scroll))
	return b
}

// loadRecentImages decodes the images in directory that Eddy generated. Do not call it on the UI goroutine.
func (b *thumbnailBar) loadRecentImages(ctx context.Context, directory string) {
	defer widgets.RunOnUIThread(b.insertLoadedThumbnails)
	defer close(b.loadDone)
	for _, path := range gallery.ListRecentImages(directory, maxThumbnailCount) {
		if ctx.Err() != nil {
			return
		}
		if generated, err := gallery.LoadGeneratedImage(path); err == nil {
			b.loadedThumbnails <- loadedThumbnail{path: path, image: resizeForThumbnail(generated.Image)}
			widgets.RunOnUIThread(b.insertLoadedThumbnails)
		}
	}
}

// waitForLoad inserts the thumbnails decoded within loadTimeout. Queued updates would run only after the first frame.
func (b *thumbnailBar) waitForLoad() {
	select {
	case <-b.loadDone:
	case <-time.After(loadTimeout):
	}
	b.insertLoadedThumbnails()
}

func (b *thumbnailBar) insertLoadedThumbnails() {
	for len(b.loadedThumbnails) > 0 {
		next := <-b.loadedThumbnails
		b.insertThumbnail(len(b.row.Objects), next.path, next.image)
	}
	select {
	case <-b.loadDone:
		widgets.SetVisible(b.placeholder, len(b.row.Objects) == 0)
	default:
	}
}

func (b *thumbnailBar) prependResult(result *imageResult) {
	b.insertThumbnail(0, result.path, result.thumbnailImage)
	b.scroll.ScrollToOffset(fyne.Position{})
}

// insertThumbnail ignores a path that is already listed.
func (b *thumbnailBar) insertThumbnail(index int, path string, thumbnailImage *image.RGBA) {
	hasPath := func(object fyne.CanvasObject) bool { return object.(*thumbnail).path == path }
	if slices.ContainsFunc(b.row.Objects, hasPath) {
		return
	}
	inserted := newThumbnail(path, thumbnailImage, b.onSelected)
	objects := slices.Insert(b.row.Objects, index, fyne.CanvasObject(inserted))
	b.row.Objects = objects[:min(len(objects), maxThumbnailCount)]
	b.placeholder.Hide()
	b.scroll.Refresh()
}

// removeMissingFiles checks on diskQueue which files no longer exist, and removes their thumbnails.
func (b *thumbnailBar) removeMissingFiles(diskQueue *queue.Queue) {
	objects := slices.Clone(b.row.Objects)
	diskQueue.EnqueueJob(func(context.Context) {
		missing := slices.DeleteFunc(objects, func(object fyne.CanvasObject) bool {
			_, err := os.Stat(object.(*thumbnail).path)
			return err == nil
		})
		widgets.RunOnUIThread(func() {
			for _, object := range missing {
				b.row.Remove(object)
			}
			widgets.SetVisible(b.placeholder, len(b.row.Objects) == 0)
		})
	})
}

// highlightPath shows the selection ring on the thumbnail of path, and hides all others.
func (b *thumbnailBar) highlightPath(path string) {
	for _, object := range b.row.Objects {
		item := object.(*thumbnail)
		widgets.SetVisible(item.selectionRing, item.path == path)
	}
}

// moveSelection selects the thumbnail at offset from the highlighted one, and scrolls it into view.
func (b *thumbnailBar) moveSelection(offset int) {
	objects := b.row.Objects
	if len(objects) == 0 {
		return
	}
	index := slices.IndexFunc(objects, func(object fyne.CanvasObject) bool {
		return object.(*thumbnail).selectionRing.Visible()
	})
	next := objects[min(max(index+offset, 0), len(objects)-1)].(*thumbnail)
	scrollX := max(0, next.Position().X-b.scroll.Size().Width/2)
	b.scroll.ScrollToOffset(fyne.NewPos(scrollX, 0))
	b.onSelected(next.path)
}
