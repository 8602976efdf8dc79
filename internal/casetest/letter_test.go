package casetest

import (
	"testing"

	"go.yaml.in/yaml/v3"
)

func TestALettersNumbersAreSentAsWritten(t *testing.T) {
	var send Send
	if err := yaml.Unmarshal([]byte("value: {code: 007, mask: 0x10, count: 8}"), &send); err != nil {
		t.Fatal(err)
	}
	const want = `{"code":"007","mask":"0x10","count":8}`
	if got, err := letterJSON(send.Value); err != nil || got != want {
		t.Errorf("got %s (%v), want %s", got, err, want)
	}
}
