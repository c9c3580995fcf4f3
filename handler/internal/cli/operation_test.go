package cli

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"sluice/handler/internal/ops"
	"sluice/handler/internal/request"
)

func TestEachExampleParsesAndCouldRunAsAJob(t *testing.T) {
	for _, operation := range ops.All() {
		typed, stored := operation.NewRequest(), operation.NewRequest()
		operation.NewRequest = func() any { return typed }
		command := new(app).operationCommand(operation)
		command.Run = func(*cobra.Command, []string) {}
		command.SetArgs(strings.Fields(strings.TrimPrefix(operation.Example, "sluice "+operation.Name)))
		if err := command.Execute(); err != nil {
			t.Errorf("%s: %v", operation.Example, err)
		}
		encoded, _ := json.Marshal(typed)
		if err := request.FromJSON(encoded, stored); err != nil || !reflect.DeepEqual(typed, stored) {
			t.Errorf("%s: a job would run %+v (%v), not %+v", operation.Example, stored, err, typed)
		}
	}
}
