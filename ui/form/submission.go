package form

import (
	"context"

	"eddy/engine"
	"eddy/engine/request"
)

// A Submission is a snapshot of the form, to be validated in the background while the user continues to edit.
type Submission struct {
	Request request.Request

	model          engine.Model
	modelReference string
	fieldKeys      []string // in the order in which errors are reported
	values         map[string]string
	parseErrors    map[string]error
	check          modelCheck // set by Validate
}

// NewSubmission parses the form without I/O. A model must be loaded.
func (f *Form) NewSubmission() *Submission {
	s := &Submission{
		model:          f.deps.ActiveModel.Model,
		modelReference: f.deps.ActiveModel.Reference,
		fieldKeys:      f.listFieldKeys(),
		values:         f.ReadFieldValues(),
	}
	s.Request, s.parseErrors = parseValues(s.model.Info().Defaults, s.values)
	return s
}

// HasParseError reports whether a field is malformed, in which case Validate will fail.
func (s *Submission) HasParseError() bool {
	for _, err := range s.parseErrors {
		if err != nil {
			return true
		}
	}
	return false
}

// Validate runs the model check, and returns the error of the first invalid field. It may run on any goroutine.
func (s *Submission) Validate(ctx context.Context) error {
	s.check = runModelCheck(ctx, s.model, s.Request, s.values)
	_, firstError := s.check.mergeErrors(s.fieldKeys, s.values, s.parseErrors)
	return firstError
}

// ShowSubmissionResult shows the result of s.Validate at the fields that it still applies to, and err, unless it is
// nil, in the banner.
func (f *Form) ShowSubmissionResult(s *Submission, err error) {
	if s.modelReference == f.modelReference {
		f.lastCheck = s.check
		_ = f.OnValidate() // marks the fields; err describes the submission, which may predate an edit
	}
	if err != nil {
		f.ShowValidationError(err)
	}
}
