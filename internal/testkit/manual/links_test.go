package manual_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const repository = "../../.."

var (
	fencedBlock = regexp.MustCompile("(?ms)^```.*?^```$")
	codeSpan    = regexp.MustCompile("`[^`\n]*`")
	link        = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	punctuation = regexp.MustCompile(`[^\pL\pN _-]`)
)

func glob(t *testing.T, pattern string) []string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(repository, pattern))
	if err != nil || len(paths) == 0 {
		t.Fatalf("found no %s (%v)", pattern, err)
	}
	return paths
}

// proseOf gives a page without its blocks of code.
func proseOf(t *testing.T, page string) string {
	t.Helper()
	data, err := os.ReadFile(page)
	if err != nil {
		t.Fatal(err)
	}
	return fencedBlock.ReplaceAllString(string(data), "")
}

// linksOf gives the targets of a page's links within the repository.
func linksOf(t *testing.T, page string) (targets []string) {
	t.Helper()
	prose := codeSpan.ReplaceAllString(proseOf(t, page), "")
	for _, parts := range link.FindAllStringSubmatch(prose, -1) {
		if !strings.Contains(parts[1], "://") {
			targets = append(targets, parts[1])
		}
	}
	return targets
}

// anchorsOf gives the anchors that GitHub makes of a page's headings.
func anchorsOf(t *testing.T, page string) (anchors []string) {
	t.Helper()
	for _, parts := range heading.FindAllStringSubmatch(proseOf(t, page), -1) {
		words := punctuation.ReplaceAllString(strings.ToLower(parts[1]), "")
		anchors = append(anchors, strings.ReplaceAll(words, " ", "-"))
	}
	return anchors
}

func TestEveryLinkLeadsSomewhere(t *testing.T) {
	for _, page := range append(glob(t, "docs/*.md"), glob(t, "*.md")...) {
		for _, target := range linksOf(t, page) {
			name, anchor, _ := strings.Cut(target, "#")
			path := page
			if name != "" {
				path = filepath.Join(filepath.Dir(page), name)
			}
			if _, err := os.Stat(path); err != nil {
				t.Errorf("%s links to %s, which is no file", filepath.Base(page), target)
			} else if anchor != "" && !slices.Contains(anchorsOf(t, path), anchor) {
				t.Errorf("%s links to %s, which is no heading", filepath.Base(page), target)
			}
		}
	}
}

func TestTheReadmeListsEveryPage(t *testing.T) {
	listed := linksOf(t, filepath.Join(repository, "README.md"))
	for _, page := range glob(t, "docs/*.md") {
		if name := "docs/" + filepath.Base(page); !slices.Contains(listed, name) {
			t.Errorf("the README does not link to %s", name)
		}
	}
}
