package form

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	"eddy/engine"
	"eddy/engine/pipeline"
	"eddy/engine/request"
	"eddy/ui/widgets"
)

// modelCheckDelay is the time without an edit after which the background model check starts.
const modelCheckDelay = 150 * time.Millisecond

// A modelCheck is the result of the slow part of validation, which opens LoRA, VAE and init image files, tokenizes
// the prompt, and lowers graphs to estimate memory.
type modelCheck struct {
	values     map[string]string // the field values that were checked; nil if there has been no check
	err        error
	warnings   []string
	promptHint string // the token count, or empty if the prompt has no tokens
}

// runModelCheck may run on any goroutine. Its result is incomplete if ctx is canceled.
func runModelCheck(ctx context.Context, model engine.Model, req request.Request, values map[string]string) modelCheck {
	info := model.Info()
	prepared, err := pipeline.PrepareModel(model, info.ResetUnsupportedSettings(req))
	check := modelCheck{values: values, err: err}
	if ctx.Err() != nil {
		return check
	}
	model = cmp.Or(prepared, model)
	if tokenCount, capacity := model.CountTokens(request.StripLoRATags(req.Prompt)); tokenCount > 0 {
		check.promptHint = fmt.Sprintf("%d of %d tokens", tokenCount, capacity)
	}
	if strings.TrimSpace(req.Prompt) != "" || info.Unconditional {
		check.warnings = pipeline.CollectWarnings(model, req)
	}
	return check
}

// findFieldError returns the error of the check, and the key of the field that shows it.
// An error for a specific field expires when its text in currentValues differs; any other lasts until the next check.
func (c modelCheck) findFieldError(currentValues map[string]string) (key string, err error) {
	settingError, ok := errors.AsType[request.SettingError](c.err)
	key = settingError.SettingKey
	switch {
	case !ok || c.values[key] == "":
		return "prompt", c.err
	case c.values[key] != currentValues[key]:
		return key, nil
	default:
		return key, c.err
	}
}

// mergeErrors returns the error of each field, where a parse error takes precedence over that of the check, and the
// first of them in the order of fieldKeys.
func (c modelCheck) mergeErrors(
	fieldKeys []string, currentValues map[string]string, parseErrors map[string]error,
) (fieldErrors map[string]error, firstError error) {
	fieldErrors = maps.Clone(parseErrors)
	checkKey, checkError := c.findFieldError(currentValues)
	fieldErrors[checkKey] = cmp.Or(fieldErrors[checkKey], checkError)
	for _, key := range fieldKeys {
		firstError = cmp.Or(firstError, fieldErrors[key])
	}
	return fieldErrors, firstError
}

func (f *Form) listFieldKeys() (keys []string) {
	for _, field := range f.fields {
		keys = append(keys, field.Key)
	}
	return keys
}

// ParseRequest returns the form's request and its first known error, and marks each invalid field. It does no I/O,
// so it suits edits: it schedules the model check in the background, which calls OnValidate when it completes.
// It returns a zero request until a model has loaded.
func (f *Form) ParseRequest() (request.Request, error) {
	model := f.deps.ActiveModel.Model
	if model == nil {
		return request.Request{}, nil
	}
	values := f.ReadFieldValues()
	req, parseErrors := parseValues(model.Info().Defaults, values)
	if maps.Equal(values, f.lastCheck.values) {
		f.checkDebouncer.CancelJob()
	} else {
		f.scheduleModelCheck(model, req, values)
	}
	return req, f.showValidationResult(values, parseErrors)
}

// IsValidating reports whether a background model check is pending.
func (f *Form) IsValidating() bool { return f.checkDebouncer.IsPending() }

func parseValues(defaults request.Request, values map[string]string) (request.Request, map[string]error) {
	req := defaults
	fieldErrors := map[string]error{}
	for key, text := range values {
		req, fieldErrors[key] = req.WithSetting(key, text)
	}
	return req, fieldErrors
}

func (f *Form) scheduleModelCheck(model engine.Model, req request.Request, values map[string]string) {
	var check modelCheck
	f.checkDebouncer.SubmitJob(
		func(ctx context.Context) { check = runModelCheck(ctx, model, req, values) },
		func() { f.applyModelCheck(check) },
	)
}

// applyModelCheck shows the result of a background check, and hides the banner if it resolves the last error.
func (f *Form) applyModelCheck(check modelCheck) {
	hadError := f.lastCheck.err != nil
	f.lastCheck = check
	if err := f.OnValidate(); err == nil && hadError && f.isShowingError {
		f.ShowValidationError(nil)
	}
}

// discardModelCheck drops the pending and the last check, which apply only to the model that they ran on.
func (f *Form) discardModelCheck() {
	f.checkDebouncer.CancelJob()
	f.lastCheck = modelCheck{}
}

// showValidationResult shows parseErrors together with the last model check, and returns the first error.
func (f *Form) showValidationResult(values map[string]string, parseErrors map[string]error) error {
	fieldErrors, firstError := f.lastCheck.mergeErrors(f.listFieldKeys(), values, parseErrors)
	f.Prompt.Hint = cmp.Or(f.lastCheck.promptHint, LookupSetting("prompt").Hint)
	for _, field := range f.fields {
		field.SetError(fieldErrors[field.Key])
	}
	if text := strings.Join(f.lastCheck.warnings, "\n"); text != f.WarningLabel.Text {
		f.WarningLabel.SetText(text)
		widgets.SetVisible(f.warningBox, text != "")
		f.View.Refresh()
	}
	return firstError
}
