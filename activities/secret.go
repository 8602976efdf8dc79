package activities

import (
	"strconv"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/value"
)

// useSecret gives the one result that is not redacted: the program asked for it.
func (j *job) useSecret() effect.Result {
	answer, err := j.secretAnswer()
	if err != nil {
		return failed("secret", err)
	}
	return effect.Result{Value: answer}
}

func (j *job) secretAnswer() ([]byte, error) {
	if j.Secret.Reveal {
		return j.unsealJSON(j.Secret.Left)
	}
	left, err := value.Unseal(j.Secret.Left, j.env.Lookup)
	if err != nil {
		return nil, err
	}
	right, err := value.Unseal(j.Secret.Right, j.env.Lookup)
	if err != nil {
		return nil, err
	}
	equal, err := value.Equal(left, right)
	return strconv.AppendBool(nil, equal), err
}
