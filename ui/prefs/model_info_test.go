package prefs

import (
	"reflect"
	"testing"

	"eddy/engine"
	"eddy/engine/request"
)

func TestCachedModelInfoRoundTripsThroughFile(t *testing.T) {
	expected := engine.ModelInfo{
		Name: "tiny", Unconditional: true, FixedSize: true, SingleResolution: true, Defaults: request.DefaultRequest,
		OptionalSettings: []string{"lora"}, ExamplePrompts: []string{"a fox"}, SupportedSubjects: []string{"fox"},
	}
	expected.Defaults.Steps = 7
	store := openStoreWithContent(t, `{"version":1}`)
	store.ModelInfo["tiny"] = NewCachedModelInfo(expected)
	store.ScheduleSave()
	if err := store.Flush(); err != nil {
		t.Fatal(err)
	}
	if actual := openStore().ModelInfo["tiny"].BuildModelInfo(); !reflect.DeepEqual(actual, expected) {
		t.Errorf("model info = %+v, expected %+v", actual, expected)
	}
}
