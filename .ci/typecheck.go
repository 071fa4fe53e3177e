// Typecheck checks Eddy's packages and tests as other systems would compile them, such as darwin/arm64.
// go vet cannot without their C compilers. Whatever comes from C is taken on trust, and nothing is linked.
package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"log"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// A listed package is one that `go list` describes.
type listed struct {
	ImportPath, Dir   string
	GoFiles, CgoFiles []string
	ImportMap         map[string]string
	DepOnly           bool
}

type importer func(path string) *types.Package

func (i importer) Import(path string) (*types.Package, error) {
	if found := i(path); found != nil {
		return found, nil
	}
	return nil, fmt.Errorf("%s is missing", path)
}

func main() {
	log.SetFlags(0)
	faults := 0
	for _, system := range os.Args[1:] {
		check(list(system), func(err error) {
			faults++
			log.Printf("%s: %v", system, err)
		})
	}
	os.Exit(min(faults, 1))
}

// list gives each package after those that it imports.
func list(system string) (packages []listed) {
	command := exec.Command("go", "list", "-deps", "-test", "-json=ImportPath,Dir,GoFiles,CgoFiles,ImportMap,DepOnly", "./...")
	command.Env = append(os.Environ(), "CGO_ENABLED=1", "GOOS="+path.Dir(system), "GOARCH="+path.Base(system))
	command.Stderr = os.Stderr
	output, err := command.Output()
	for decoder := json.NewDecoder(bytes.NewReader(output)); err == nil && decoder.More(); {
		packages = append(packages, listed{})
		err = decoder.Decode(&packages[len(packages)-1])
	}
	if err != nil {
		log.Fatal(err)
	}
	return slices.DeleteFunc(packages, func(p listed) bool { return strings.HasSuffix(p.ImportPath, ".test") })
}

func check(packages []listed, report func(error)) {
	positions, checked := token.NewFileSet(), map[string]*types.Package{}
	for _, p := range packages {
		var files []*ast.File
		for _, name := range slices.Concat(p.GoFiles, p.CgoFiles) {
			file, err := parser.ParseFile(positions, filepath.Join(p.Dir, name), nil, parser.SkipObjectResolution)
			if err != nil {
				log.Fatal(err)
			}
			files = append(files, file)
		}
		config := types.Config{FakeImportC: true, IgnoreFuncBodies: p.DepOnly, Error: report, Importer: importer(func(path string) *types.Package {
			return checked[cmp.Or(p.ImportMap[path], path)]
		})}
		if p.DepOnly {
			config.Error = func(error) {} // others' packages use C's types, which are not known here
		}
		checked[p.ImportPath], _ = config.Check(p.ImportPath, positions, files, nil)
		checked["unsafe"] = types.Unsafe
	}
}
