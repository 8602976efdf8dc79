package files

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

func checkRegular(info fs.FileInfo) error {
	switch {
	case info.IsDir():
		return errors.New("it is a folder")
	case !info.Mode().IsRegular():
		return errors.New("it is a pipe, socket or device, not a regular file")
	}
	return nil
}

// openRegular looks first, since merely opening a device can act on it, and again in case the file was swapped.
func (p *place) openRegular(flags int) (*os.File, error) {
	if info, err := p.root.Stat(p.name); err == nil {
		if err := checkRegular(info); err != nil {
			return nil, err
		}
	}
	file, err := p.root.OpenFile(p.name, flags|syscall.O_NONBLOCK, 0o666)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err == nil {
		err = checkRegular(info)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

func (p *place) read(ctx context.Context) ([]byte, error) {
	file, err := p.openRegular(os.O_RDONLY)
	if err != nil {
		return nil, err
	}
	data, err := readWhole(ctx, file)
	return data, errors.Join(err, file.Close())
}

func (p *place) append(data []byte) error {
	file, err := p.openRegular(os.O_WRONLY | os.O_APPEND | os.O_CREATE)
	if err != nil {
		return err
	}
	return finish(file, data)
}

// replace renames a finished copy over the file, so that no reader and no crash leaves it half written.
func (p *place) replace(data []byte) error {
	mode := fs.FileMode(0o666)
	old, err := p.root.Stat(p.name)
	if err == nil {
		if err := checkRegular(old); err != nil {
			return err
		}
		mode = old.Mode().Perm()
		if mode&0o200 == 0 {
			return errors.New("it is read-only")
		}
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	temporary := filepath.Join(filepath.Dir(p.name), ".orch-"+rand.Text()+".tmp")
	file, err := p.root.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	if old != nil {
		_ = file.Chmod(mode) // gives back what the umask took, where the file system has modes
	}
	if err = finish(file, data); err == nil {
		err = p.root.Rename(temporary, p.name)
	}
	if err != nil {
		return errors.Join(err, p.root.Remove(temporary))
	}
	if folder, err := p.root.Open(filepath.Dir(p.name)); err == nil {
		_ = errors.Join(folder.Sync(), folder.Close()) // not every system can sync a folder
	}
	return nil
}

// finish has the data on disk before history says that it is.
func finish(file *os.File, data []byte) error {
	_, err := file.Write(data)
	if err == nil {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}

func (p *place) readDir() ([]fs.DirEntry, error) {
	if info, err := p.root.Stat(p.name); err == nil && !info.IsDir() {
		return nil, errors.New("it is not a folder")
	}
	folder, err := p.root.OpenFile(p.name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	found, err := folder.ReadDir(maxEntries + 1)
	switch {
	case errors.Is(err, io.EOF):
		err = nil
	case len(found) > maxEntries:
		found, err = nil, fmt.Errorf("it has more than %d entries", maxEntries)
	}
	return found, errors.Join(err, folder.Close())
}

// typeOfChild hides what is protected. A link has its target's type, if that may be read.
func (p *place) typeOfChild(child fs.DirEntry) (kind string, visible bool) {
	path := filepath.Join(p.name, child.Name())
	whole := filepath.Join(p.folder, path)
	if p.workspace == "" && (checkName(path, reading) != nil || p.holdsSecrets(whole) || (child.IsDir() && p.inHome(whole))) {
		return "", false
	}
	if child.Type()&fs.ModeSymlink != 0 {
		if name, err := p.admit(path, reading); err == nil {
			if info, err := p.root.Stat(name); err == nil {
				return typeName(info.Mode()), true
			}
		}
	}
	return typeName(child.Type()), true
}
