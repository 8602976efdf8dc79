package activities

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/orchard/orchard/compiler"
	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/core/value"
	"github.com/orchard/orchard/internal/store"
	"github.com/orchard/orchard/internal/testkit/filetest"
	"github.com/orchard/orchard/internal/testkit/modeltest"
)

// newViewer has a model that refuses images if it is blind, and otherwise repeats the last message.
func newViewer(t *testing.T, blind bool) (*harness, *modeltest.Server) {
	server := modeltest.New(t, func(r modeltest.Request) modeltest.Reply {
		if blind && len(r.Last().Files) > 0 {
			return modeltest.Error(http.StatusBadRequest, "content must be a string")
		}
		return modeltest.Reply{Text: r.Last().Text}
	})
	agent := desk()
	agent.Models = []ir.Model{{Provider: "openai", Name: value.Str("any"), APIKey: value.Str("key"), BaseURL: value.Str(server.URL)}}
	return newHarness(t, agent), server
}

func (h *harness) readWith(tool, name string, data []byte) effect.Result {
	must(h.T, os.WriteFile(filepath.Join(h.cfg.Workdir, name), data, 0o600))
	return h.do(effect.Effect{Tool: &effect.ToolCall{Pack: "files", Tool: tool, Args: fmt.Appendf(nil, `{"path": %q}`, name)}})
}

func (h *harness) loaded(name string, data []byte) (file effect.File) {
	h.Helper()
	result := h.readWith("load_file", name, data)
	if result.Error != nil {
		h.Fatal(result.Error)
	}
	must(h.T, json.Unmarshal(result.Value, &file))
	return file
}

func showing(sight effect.Sight, messages ...effect.Message) effect.Effect {
	return effect.Effect{Model: &effect.ModelCall{Messages: messages, MaxTokens: 500, Keep: true, Showing: &effect.Showing{Sight: sight}}}
}

func goalWith(files ...effect.File) effect.Message {
	return effect.Message{Role: effect.User, Text: "Read", Files: files}
}

func toolGave(id string, file effect.File) []effect.Message {
	return []effect.Message{
		{Role: effect.Assistant, Calls: []effect.Call{{ID: id, Name: "look", Args: "{}"}}},
		{Role: effect.Tool, CallID: id, Text: "done", Files: []effect.File{file}},
	}
}

func TestAModelGetsTheBytesAndATranscriptTheReference(t *testing.T) {
	h, server := newViewer(t, false)
	picture := filetest.PNG(300, 200, "mark")
	file := h.loaded("a.png", picture)
	if want := (effect.File{Name: "a.png", Type: "image/png", Size: int64(len(picture)), Hash: file.Hash, Width: 300, Height: 200}); file != want {
		t.Errorf("the file is %+v", file)
	}
	next := showing(effect.Sight{}, effect.Message{Role: effect.User, Text: "Again"})
	next.Model.Transcript = h.do(showing(effect.Sight{}, goalWith(file))).Reply.Transcript
	h.do(next)
	if sent := server.Requests()[1].Messages[0].Files; len(sent) != 1 || !bytes.Equal(sent[0].Data, picture) {
		t.Errorf("the second request has %v", sent)
	}
	link, err := h.cfg.Store.Blob(t.Context(), next.Model.Transcript)
	if err != nil || !bytes.Contains(link, []byte(file.Hash)) || bytes.Contains(link, []byte("iVBOR")) {
		t.Errorf("the transcript is %s, %v", link, err)
	}
}

func TestAMadeUpReferenceReachesNothing(t *testing.T) {
	h, server := newViewer(t, false)
	genuine := h.loaded("a.png", filetest.PNG(2000, 2000, ""))
	for _, change := range []func(*effect.File){
		func(f *effect.File) { f.Width = 1 },
		func(f *effect.File) { f.Type = effect.PDF },
		func(f *effect.File) { f.Hash = h.run.Program },
		func(f *effect.File) { f.Hash = "nothing" },
	} {
		file := genuine
		change(&file)
		if fault := h.do(showing(effect.Sight{}, goalWith(file))).Fault; fault == nil || fault.Retryable || !strings.Contains(fault.Message, "made up") {
			t.Errorf("%+v gave %+v", file, fault)
		}
	}
	if len(server.Requests()) > 0 {
		t.Error("a request was made")
	}
	genuine.Hash = h.run.Program
	if reply := h.do(showing(effect.Sight{}, append([]effect.Message{goalWith()}, toolGave("a", genuine)...)...)).Reply; !strings.Contains(reply.Text, "is not shown") {
		t.Errorf("the model was told %q", reply.Text)
	}
}

func TestAModelThatRefusesAToolsImageGoesOnWithoutIt(t *testing.T) {
	h, _ := newViewer(t, true)
	call := showing(effect.Sight{}, append([]effect.Message{goalWith()}, toolGave("a", h.loaded("a.png", filetest.PNG(9, 9, "")))...)...)
	call.Model.Quirks = []string{h.do(call).Fault.Quirk}
	if reply := h.do(call).Reply; reply == nil || !strings.Contains(reply.Text, "does not take images") {
		t.Errorf("the reply is %+v", reply)
	}
}

func TestBadImagesNameTheirCause(t *testing.T) {
	h := newHarness(t, desk())
	whole := filetest.PNG(300, 300, "")
	for want, data := range map[string][]byte{
		"is damaged":          whole[:len(whole)-40],
		"is not a PDF, or an": []byte("text"),
		"limit is 64 million": []byte("GIF89a\xff\xff\xff\xff\x00\x00\x00"),
		"limit of 16 MiB":     make([]byte, 16<<20+1),
	} {
		wantFailure(t, h.readWith("load_file", "a.png", data).Error, "tool", want)
	}
}

func TestEachReaderGivesAPDFsText(t *testing.T) {
	if testing.Short() {
		t.Skip("compiling PDFium takes seconds")
	}
	h, _ := newViewer(t, false)
	bill := filetest.PDF("Total 12.50")
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(bill) }))
	defer site.Close()
	fetch := func(tool string) json.RawMessage {
		args := fmt.Appendf(nil, `{"url": "%s/bill.pdf"}`, site.URL)
		return h.do(effect.Effect{Tool: &effect.ToolCall{Pack: "web", Tool: tool, Args: args, Egress: effect.Egress{Local: true}}}).Value
	}
	var downloaded effect.File
	must(t, json.Unmarshal(fetch("fetch_file"), &downloaded))
	if loaded := h.loaded("bill.pdf", bill); loaded != downloaded || loaded.Pages != 1 {
		t.Errorf("loaded %+v, but downloaded %+v", loaded, downloaded)
	}
	source := filepath.Join(h.cfg.Workdir, "a.orch")
	must(t, os.WriteFile(source, []byte(`agent A { knowledge { file: "bill.pdf" } }`), 0o600))
	program, diagnostics := compiler.Compile(source, compiler.Options{})
	if program == nil {
		t.Fatal(diagnostics)
	}
	for reader, text := range map[string]string{
		"read_file":  string(h.readWith("read_file", "bill.pdf", bill).Value),
		"fetch_page": string(fetch("fetch_page")),
		"knowledge":  program.Agents[0].Knowledge[0].Text,
		"a model":    h.do(showing(effect.Sight{}, goalWith(downloaded))).Reply.Text,
	} {
		if !strings.Contains(text, "Total 12.50") || strings.Contains(text, "%PDF") {
			t.Errorf("%s gave %q", reader, text)
		}
	}
	scan := goalWith(h.loaded("scan.pdf", filetest.PDF("")))
	if fault := h.do(showing(effect.Sight{}, scan)).Fault; fault == nil || !strings.Contains(fault.Message, "may be a scan") {
		t.Errorf("a scan gave %+v", fault)
	}
	if result := h.do(showing(effect.Sight{PDFs: true}, scan)); result.Reply == nil {
		t.Errorf("a model that takes PDFs gave %+v", result.Fault)
	}
}

func TestCompactionDropsOldFilesButNotTheGoals(t *testing.T) {
	h := newHarness(t, desk())
	named := func(name string) effect.File { return effect.File{Name: name, Type: "image/png"} }
	messages := append(append([]effect.Message{goalWith(named("goal"))}, toolGave("a", named("old"))...), toolGave("b", named("new"))...)
	left := h.do(effect.Effect{Compact: &effect.Compact{Messages: messages, Target: 11_000, Limit: 20_000}}).Compacted.Files
	if len(left) != 2 || left[0].Name != "goal" || left[1].Name != "new" {
		t.Errorf("left %v", left)
	}
}

func TestAFileOutlivesItsRunOnlyInState(t *testing.T) {
	h := newHarness(t, desk())
	kept, dropped := h.loaded("a.png", filetest.PNG(9, 9, "a")), h.loaded("b.png", filetest.PNG(9, 9, "b"))
	h.do(effect.Effect{Step: 1, Begin: &effect.Begin{Memories: []string{"Desk"}}})
	state := []effect.Variable{{Memory: "Desk", Name: "last", Value: value.List([]value.Value{kept.Value()})}}
	if failure := h.do(effect.Effect{Step: 2, Commit: &effect.Commit{State: state, Release: true}}).Error; failure != nil {
		t.Fatal(failure)
	}
	s, ctx := h.cfg.Store, t.Context()
	garbage, err := s.FindGarbage(ctx, time.Now().Add(time.Hour), func(string) (bool, error) { return false, nil })
	must(t, err)
	must(t, s.Remove(ctx, garbage))
	_, err = s.Blob(ctx, kept.Hash)
	must(t, err)
	if _, err := s.Blob(ctx, dropped.Hash); !errors.Is(err, store.ErrNotFound) {
		t.Errorf("the other file: %v", err)
	}
}
