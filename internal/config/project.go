package config

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/gofrs/flock"
)

// What a workspace can hold that runs code or changes settings, and so needs trust.
const (
	projectConfig = ".dolgo/config.toml"
	ProjectMCP    = ".mcp.json"
	ProjectSkills = ".agents/skills"
)

// maxLinkDepth stops a walk through folders that link to each other.
const maxLinkDepth = 8

// A Project is what the user has said of a workspace. It is kept with dolgo's state, where
// neither the workspace's authors nor the agent can write.
type Project struct {
	Files   []string // those of the workspace that need trust
	Trusted bool     // for those files as they are now
	Allow   []string // rules saved by approvals

	workspace, path string
}

type projectRecord struct {
	Workspace string   `json:"workspace"`
	Trusted   string   `json:"trusted,omitempty"` // digest of the files
	Allow     []string `json:"allow,omitempty"`
}

// OpenProject reads what the user has said of a workspace.
func OpenProject(dirs Dirs, workspace string) (*Project, error) {
	name := fmt.Sprintf("%.12x.json", sha256.Sum256([]byte(workspace)))
	p := &Project{workspace: workspace, path: filepath.Join(dirs.State, "projects", name)}
	for _, file := range []string{projectConfig, ProjectMCP, ProjectSkills} {
		path := filepath.Join(workspace, file)
		if _, err := os.Stat(path); err == nil && filepath.Dir(path) != dirs.Config {
			p.Files = append(p.Files, file)
		}
	}
	record, err := p.read()
	if err != nil {
		return nil, err
	}
	if p.Allow = record.Allow; record.Trusted != "" {
		digest, err := p.digest()
		p.Trusted = err == nil && digest == record.Trusted
	}
	return p, nil
}

// Trust puts the workspace's files in force for as long as they stay as they are.
func (p *Project) Trust() error {
	digest, err := p.digest()
	if err != nil {
		return err
	}
	return p.update(func(r *projectRecord) { r.Trusted = digest })
}

// Revoke takes back the trust and the saved rules.
func (p *Project) Revoke() error {
	return p.update(func(r *projectRecord) { r.Trusted, r.Allow = "", nil })
}

// SaveRules allows calls that fit the rules in every later session in this workspace.
func (p *Project) SaveRules(rules []string) error {
	return p.update(func(r *projectRecord) {
		r.Allow = slices.Compact(slices.Sorted(slices.Values(append(r.Allow, rules...))))
	})
}

func (p *Project) read() (record projectRecord, err error) {
	data, err := os.ReadFile(p.path)
	if errors.Is(err, fs.ErrNotExist) {
		return projectRecord{Workspace: p.workspace}, nil
	}
	if err == nil {
		err = json.Unmarshal(data, &record)
	}
	if err != nil {
		return record, fmt.Errorf("%s: %w", p.path, err)
	}
	return record, nil
}

func (p *Project) update(change func(*projectRecord)) error {
	dir := filepath.Dir(p.path)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(dir, "lock"))
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()

	record, err := p.read()
	if err != nil {
		return err
	}
	change(&record)
	data, err := json.MarshalIndent(record, "", "  ")
	if err != nil {
		return err
	}
	if err := os.WriteFile(p.path+".new", data, 0o600); err != nil {
		return err
	}
	return os.Rename(p.path+".new", p.path)
}

func (p *Project) digest() (string, error) {
	sum := sha256.New()
	for _, file := range p.Files {
		if err := p.hashTree(sum, file, 0); err != nil {
			return "", err
		}
	}
	return hex.EncodeToString(sum.Sum(nil)), nil
}

// hashTree follows links, since trust is in the content that dolgo would read.
func (p *Project) hashTree(sum hash.Hash, name string, links int) error {
	path := filepath.Join(p.workspace, name)
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case links > maxLinkDepth:
		return fmt.Errorf("%s: too many links", path)
	case info.Mode().IsRegular():
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		fmt.Fprintf(sum, "%q %d\n", filepath.ToSlash(name), info.Size())
		_, err = io.Copy(sum, file)
		return err
	case !info.IsDir():
		return nil
	}
	entries, err := os.ReadDir(path)
	for _, entry := range entries {
		depth := links
		if entry.Type()&fs.ModeSymlink != 0 {
			depth++
		}
		if err := p.hashTree(sum, filepath.Join(name, entry.Name()), depth); err != nil {
			return err
		}
	}
	return err
}
