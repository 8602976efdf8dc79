//go:build !noembed

package server

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"path"
	"slices"
)

// versionedDir holds a folder for each version of the main schema, among Temporal's schema files.
const versionedDir = "sqlite/v3/temporal/versioned"

// A step takes the main schema to a version from the one before it.
type step struct {
	version version
	scripts []string // These are paths among the schema files, in the order to run them.
}

// stepsBetween returns the steps that lead from one version to another, or an error if any is missing.
func stepsBetween(schemaFiles fs.FS, from, to version) ([]step, error) {
	manifests, err := fs.Glob(schemaFiles, versionedDir+"/*/manifest.json")
	if err != nil {
		return nil, err
	}
	var steps []step
	for _, manifest := range manifests {
		s, err := readStep(schemaFiles, manifest)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", manifest, err)
		}
		if s.version.compare(from) > 0 && s.version.compare(to) <= 0 {
			steps = append(steps, s)
		}
	}
	slices.SortFunc(steps, func(a, b step) int { return a.version.compare(b.version) })

	reached := from
	for _, s := range steps {
		if !s.version.follows(reached) {
			break
		}
		reached = s.version
	}
	if reached != to {
		return nil, fmt.Errorf("there is no step from schema %s towards %s", reached, to)
	}
	return steps, nil
}

func readStep(schemaFiles fs.FS, manifestPath string) (step, error) {
	data, err := fs.ReadFile(schemaFiles, manifestPath)
	if err != nil {
		return step{}, err
	}
	var manifest struct {
		CurrVersion          string
		SchemaUpdateCqlFiles []string
	}
	if err := json.Unmarshal(data, &manifest); err != nil {
		return step{}, err
	}
	var scripts []string
	for _, name := range manifest.SchemaUpdateCqlFiles {
		scripts = append(scripts, path.Join(path.Dir(manifestPath), name))
	}
	v, err := parseVersion(manifest.CurrVersion)
	return step{version: v, scripts: scripts}, err
}
