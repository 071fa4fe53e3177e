package generate

import (
	"context"
	"errors"
	"strings"

	"eddy/engine"
	"eddy/engine/pipeline"
	"eddy/engine/request"
	"eddy/models/discovery"
	"eddy/ui/form"
)

// AddInstalledItem adds a LoRA, a VAE or an embedding to the form, once a model has loaded.
// It calls showTab if the model accepts the item.
func (t *Tab) AddInstalledItem(kind discovery.Kind, name string, showTab func()) {
	t.deps.ActiveModel.RunWhenLoaded(func(ok bool) {
		if !ok {
			return
		}
		model := t.deps.ActiveModel.Model
		modelReference := t.deps.ActiveModel.Reference
		validate := func(context.Context) error { return validateItem(model, kind, name) }
		t.enqueueValidation(validate, func(err error) {
			if modelReference != t.deps.ActiveModel.Reference { // the result applies to the previous model
				t.AddInstalledItem(kind, name, showTab)
				return
			}
			t.deps.Notifier.ShowError(err)
			if err != nil {
				return
			}
			field := t.form.Field(selectSettingKey(kind))
			t.form.ReplaceFieldValues(map[string]string{field.Key: addItemToValue(field.Text(), kind, name)})
			showTab()
			t.focusField(field)
		})
	})
}

// selectSettingKey returns the key of the setting that names items of kind.
func selectSettingKey(kind discovery.Kind) string {
	if kind == discovery.Embedding {
		return "prompt"
	}
	return string(kind)
}

// validateItem checks the item alone, with the model's default settings.
func validateItem(model engine.Model, kind discovery.Kind, name string) error {
	key := selectSettingKey(kind)
	req, err := model.Info().Defaults.WithSetting(key, addItemToValue("", kind, name))
	if err == nil {
		err = pipeline.ValidateRequest(model, req)
	}
	if settingError, ok := errors.AsType[request.SettingError](err); ok && settingError.SettingKey != key {
		return nil // the form's value of that setting, such as the size, may be valid
	}
	return err
}

// addItemToValue returns the field value with the item added. A LoRA that is already listed keeps its strength.
func addItemToValue(value string, kind discovery.Kind, name string) string {
	switch kind {
	case discovery.LoRA:
		loras, _ := request.Request{LoRAs: value}.ListLoRAs()
		for _, lora := range loras {
			if lora.Name == name {
				return value
			}
		}
		return request.AddLoRA(value, name+":1")
	case discovery.Embedding:
		return strings.TrimLeft(strings.TrimRight(value, ", ")+", "+name, ", ")
	default:
		return name
	}
}

// GenerateWithLoRA generates an image with only lora, or with no LoRA if it is empty.
// It applies editPrompt to the form's prompt.
func (t *Tab) GenerateWithLoRA(lora string, editPrompt func(string) string) {
	if lora != "" {
		lora = request.AddLoRA("", lora+":1")
	}
	t.generateFromNoise(map[string]string{"lora": lora, "prompt": editPrompt(t.Prompt())})
}

// focusField scrolls to the prompt, the LoRA field or the VAE field, and focuses it.
// The LoRA field is the last basic field, and the VAE field is near the end of the advanced section.
func (t *Tab) focusField(field *form.Field) {
	if field == t.form.Prompt {
		t.form.View.ScrollToTop()
	} else {
		t.form.SetAdvancedVisible(field.Key == string(discovery.VAE))
		t.form.View.ScrollToBottom()
	}
	t.deps.Window.Canvas().Focus(field.Entry)
}
