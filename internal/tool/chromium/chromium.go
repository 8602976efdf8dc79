// Package chromium finds the browser that the browser pack drives.
package chromium

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// InstallHint tells a user how to get a browser.
const InstallHint = "install Chromium (on Debian: apt-get install chromium), or set ORCH_CHROME to its path"

var usualNames = []string{
	"chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome",
	"/Applications/Chromium.app/Contents/MacOS/Chromium", "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
}

// Find gives the browser's path.
func Find() (string, error) {
	if given := os.Getenv("ORCH_CHROME"); given != "" {
		path, err := exec.LookPath(given)
		if err != nil {
			return "", fmt.Errorf("ORCH_CHROME is %q, which is not a program: %s", given, InstallHint)
		}
		return filepath.Abs(path)
	}
	for _, name := range usualNames {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	return "", errors.New("no browser was found: " + InstallHint)
}
