package machine

import (
	"slices"
	"strings"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/rules"
	"github.com/orchard/orchard/internal/core/value"
)

const (
	maxGivenFiles    = 100
	maxReturnedFiles = 20
	// withFiles is the argument with which code asks for the images in an MCP tool's result.
	withFiles = "with_files"
)

// givenFiles reads the option `files` of a gen or a delegate.
func (m *Machine) givenFiles(options value.Value) ([]effect.File, error) {
	list := options.Get("files")
	if list.IsNull() {
		return nil, nil
	}
	if err := expect("files", list, value.KindList); err != nil {
		return nil, err
	}
	if list.Len() > maxGivenFiles {
		return nil, value.Errorf("argument", "files has %d items, and the limit is %d", list.Len(), maxGivenFiles)
	}
	var files []effect.File
	for _, item := range list.Items() {
		f, ok := effect.FileOf(item)
		if !ok {
			return nil, value.Errorf("argument", "each of files must be a file, such as load_file gives, not %s", value.Clip(m.show(item), 80))
		}
		files = append(files, f)
	}
	return files, nil
}

// answerWith gives the model a tool's result, and shows it the files in that.
func (d *delegation) answerWith(m *Machine, result value.Value) {
	text := m.show(result)
	if !m.Version.Has(rules.Files) {
		d.answer(m, text, false)
		return
	}
	files := effect.FilesIn(result, maxReturnedFiles+1)
	if len(files) > maxReturnedFiles {
		files = files[:maxReturnedFiles]
		d.Notes = append(d.Notes, "[only the first files of this result are attached]")
	}
	d.answer(m, text, false)
	d.Conversation.attach(files)
}

// attach adds files to the message that was just added.
func (c *conversation) attach(files []effect.File) {
	if len(files) == 0 {
		return
	}
	c.Messages[len(c.Messages)-1].Files = files
	c.Files = slices.Concat(c.Files, files)
	for _, f := range files {
		c.Bytes, c.Tokens, c.Likely = c.Bytes+f.Weight(), c.Tokens+f.Weight(), c.Likely+f.Weight()/bytesPerToken
	}
}

// keepFiles follows a compaction, which has left only these.
func (c *conversation) keepFiles(files []effect.File) {
	c.Files, c.CountedFiles = files, 0
	if len(files) > 0 {
		c.Tokens = c.Bytes // so that it has their weights again
	}
}

// filesBound is what must be added to bound, which knows only the weights of files that this model has not counted.
func (c *conversation) filesBound(model int, sight effect.Sight) (tokens int64) {
	for i, f := range c.Files {
		if i >= c.CountedFiles {
			tokens += sight.Tokens(f) - f.Weight()
		} else if model != c.Counter || c.System != "" {
			tokens += sight.Tokens(f)
		}
	}
	return tokens
}

// showFiles tells a call how to show its conversation's files, and gives the bound on its prompt with them.
func (m *Machine) showFiles(call *effect.ModelCall, talk *conversation, agent int, prompt int64) int64 {
	if len(talk.Files) == 0 {
		return prompt
	}
	sight := m.program.Models[agent][call.Model].Sight
	call.Showing = &effect.Showing{Sight: sight, Prompt: prompt + talk.filesBound(call.Model, sight)}
	return call.Showing.Prompt
}

// filesWanted says when a worker's result is given as {result, files}.
type filesWanted string

const (
	filesAlways filesWanted = "always"
	filesIfAny  filesWanted = "if_any"
)

// wantsFiles takes with_files out of the arguments for an MCP tool that has no such parameter.
func (c *packCall) wantsFiles(m *Machine, callee *tool, args value.Value) (value.Value, filesWanted) {
	if callee.alias == "" || !m.Version.Has(rules.Files) {
		return args, ""
	}
	if c.ForModel {
		return args, filesIfAny
	}
	asked, given := args.Lookup(withFiles)
	if !given || strings.Contains(string(callee.Schema), `"`+withFiles+`"`) {
		return args, ""
	}
	args = value.Map(slices.DeleteFunc(args.Entries(), func(e value.Entry) bool { return e.Key == withFiles })...)
	if asked.Truthy() {
		return args, filesAlways
	}
	return args, ""
}

func (w filesWanted) shape(result value.Value, files []effect.File) value.Value {
	if w == "" || w == filesIfAny && len(files) == 0 {
		return result
	}
	if result.Kind() == value.KindStr { // These words of the MCP client would mislead a model that has the image.
		result = value.Str(strings.Replace(result.Str(), " bytes, not shown]", " bytes]", len(files)))
	}
	items := make([]value.Value, len(files))
	for i, f := range files {
		items[i] = f.Value()
	}
	return value.Map(entry("result", result), entry("files", value.List(items)))
}
