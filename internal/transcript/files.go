package transcript

import "github.com/orchard/orchard/internal/core/effect"

const filesDropped = "\n[its files were dropped to save room]"

// Files lists the conversation's files, in order.
func (c *Conversation) Files() (files []effect.File) {
	for _, m := range c.Messages {
		files = append(files, m.Files...)
	}
	return files
}

// dropFiles takes the files from the results before end, oldest first, until the conversation has this size.
// Those of the goal always stay.
func (c *Conversation) dropFiles(end int, target int64) {
	size := c.Size()
	for i := 0; i < end && size > target; i++ {
		if m := &c.Messages[i]; m.Role == effect.Tool && len(m.Files) > 0 {
			size -= m.Size()
			m.Text, m.Files = m.Text+filesDropped, nil
			size += m.Size()
		}
	}
}
