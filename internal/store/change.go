package store

import "context"

// ChangedError refuses a commit that would undo what another run has saved.
type ChangedError struct{ By Owner }

func (e *ChangedError) Error() string {
	return "run " + e.By.Workflow + " has changed the session's state since this run read it"
}

const changedQuery = `SELECT workflow, first_run FROM state_changes
	WHERE scope = $1 AND version > $2 AND NOT (workflow = $3 AND first_run = $4) ORDER BY version DESC LIMIT 1`

// CheckUnchanged fails with a *ChangedError if another run has changed the state of these memories since a version that Lock gave.
func (s *Store) CheckUnchanged(ctx context.Context, run Owner, session string, memories []string, since int64) error {
	for _, scope := range scopeIDs(session, memories) {
		others, err := collect(ctx, s, func(o *Owner) []any { return []any{&o.Workflow, &o.FirstRun} },
			changedQuery, scope, since, []byte(run.Workflow), []byte(run.FirstRun))
		if err != nil {
			return err
		}
		if len(others) > 0 {
			return &ChangedError{others[0]}
		}
	}
	return nil
}

func (t *tx) checkUnchanged(run Owner, scope string, since int64) error {
	var other Owner
	if t.scan([]any{&other.Workflow, &other.FirstRun}, changedQuery, scope, since, []byte(run.Workflow), []byte(run.FirstRun)) {
		return &ChangedError{other}
	}
	return nil
}

// version is drawn from one sequence for all scopes, so that one number serves a run that has several.
func (t *tx) version(scope string) (version int64) {
	t.scan(column(&version), `SELECT coalesce(max(version), 0) FROM state_changes WHERE scope = $1`, scope)
	return version
}

// noteChange keeps the last two runs that changed a scope. Whoever asks, one of them is the last other run.
func (t *tx) noteChange(scope string, run Owner) {
	var version int64
	workflow, firstRun := []byte(run.Workflow), []byte(run.FirstRun)
	t.scan(column(&version), `INSERT INTO state_changes (scope, workflow, first_run) VALUES ($1, $2, $3) RETURNING version`, scope, workflow, firstRun)
	t.exec(`DELETE FROM state_changes WHERE scope = $1 AND version < $2 AND workflow = $3 AND first_run = $4`, scope, version, workflow, firstRun)
	t.exec(`DELETE FROM state_changes WHERE scope = $1 AND version < (SELECT max(version) FROM state_changes WHERE scope = $1 AND version < $2)`, scope, version)
}
