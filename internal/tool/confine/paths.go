package confine

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// system has the patterns of what any command may read. Of /etc it has only what programs need to start, since
// keys are kept there too. Of /proc it has no process's folder, since a command line may hold a password.
var system = []string{
	"/bin", "/sbin", "/lib", "/lib32", "/lib64", "/usr", "/opt", "/nix/store",
	"/etc/ld.so.*", "/etc/ld-musl-*", "/etc/passwd", "/etc/group", "/etc/nsswitch.conf", "/etc/os-release", "/etc/debian_version",
	"/etc/localtime", "/etc/timezone", "/etc/locale.alias", "/etc/terminfo", "/etc/fonts", "/etc/magic", "/etc/mime.types",
	"/etc/hosts", "/etc/host.conf", "/etc/resolv.conf", "/etc/gai.conf", "/etc/services", "/etc/protocols",
	"/etc/ssl/certs", "/etc/ssl/cert.pem", "/etc/ssl/openssl.cnf", "/etc/ca-certificates", "/etc/crypto-policies",
	"/etc/pki/ca-trust", "/etc/pki/tls/certs", "/etc/pki/tls/openssl.cnf",
	"/etc/python3*", "/etc/perl", "/etc/java*",
	"/proc/cpuinfo", "/proc/meminfo", "/proc/stat", "/proc/loadavg", "/proc/uptime", "/proc/version", "/proc/filesystems",
	"/sys/devices/system/cpu", "/sys/kernel/mm/transparent_hugepage",
}

// readable gives the files and folders that a command may read besides its own, with no links in them.
func (b Box) readable() []string {
	home, _ := os.UserHomeDir() // without one there is none to hide
	current, _ := os.Getwd()
	var hidden []string
	for _, path := range append([]string{home, current, os.TempDir()}, b.Hidden...) {
		// A container's process may have "/" for its folder, which cannot mean that it has no programs.
		if path != "" && RealPath(path) != "/" {
			hidden = append(hidden, RealPath(path))
		}
	}
	var paths []string
	for _, pattern := range system {
		matches, _ := filepath.Glob(pattern) // the patterns are well formed
		for _, match := range matches {
			paths = append(paths, without(RealPath(match), hidden)...)
		}
	}
	return paths
}

// without covers all of a path but what is hidden. Landlock can only
// grant, so a folder that holds something hidden is granted child by child.
func without(path string, hidden []string) []string {
	if withinAny(path, hidden) {
		return nil
	}
	if !slices.ContainsFunc(hidden, func(secret string) bool { return within(secret, path) }) {
		return []string{path}
	}
	children, _ := os.ReadDir(path) // what cannot be listed is not granted
	var paths []string
	for _, child := range children {
		if child.Type()&fs.ModeSymlink == 0 { // to grant a link would grant its target
			paths = append(paths, without(filepath.Join(path, child.Name()), hidden)...)
		}
	}
	return paths
}

// RealPath makes a path absolute, and follows the links in as much of it as exists.
func RealPath(path string) string {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(RealPath(parent), filepath.Base(path))
	}
	return path
}

func within(path, folder string) bool {
	name, err := filepath.Rel(folder, path)
	return err == nil && filepath.IsLocal(name)
}

func withinAny(path string, folders []string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool { return within(path, folder) })
}
