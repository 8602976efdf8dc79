//go:build unix

package e2e

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

type composeService struct {
	Image       string
	Command     []string
	Init        bool
	Environment map[string]string
	Healthcheck struct{ Test []string }
	Ports       []struct {
		HostIP string `json:"host_ip"`
	}
	Volumes []struct{ Type, Source string }
}

func repositoryPath(t *testing.T, name string) string {
	t.Helper()
	path, err := filepath.Abs(filepath.Join("..", name))
	must(t, err)
	return path
}

func composeServices(t *testing.T, p *project) map[string]composeService {
	t.Helper()
	compose := need(t, "docker-compose", "install it, such as from conda-forge; it needs no engine here")
	config := p.command(compose, "--env-file", os.DevNull, "-f", repositoryPath(t, "docker-compose.yml"), "config", "--format", "json")
	return decode[struct{ Services map[string]composeService }](p.launch(config).wait().wantCode(0)).Services
}

func TestComposeFile(t *testing.T) {
	t.Parallel()
	const password = "p@ss/w:rd #1"
	services := composeServices(t, newProject(t, nil).with("ORCH_DB_PASSWORD="+password))
	for name, variable := range map[string]string{"postgres": "POSTGRES_PASSWORD", "schema": "SQL_PASSWORD", "temporal": "POSTGRES_PWD", "worker": "PGPASSWORD", "api": "PGPASSWORD"} {
		if got := services[name].Environment[variable]; got != password {
			t.Errorf("%s has the password %q", name, got)
		}
	}
	for name, service := range services {
		if name != "worker" && name != "api" && !regexp.MustCompile(`:\d+\.\d+`).MatchString(service.Image) {
			t.Errorf("%s is not pinned: %q", name, service.Image)
		}
		if oneShot := name == "schema" || name == "namespace"; !oneShot && service.Healthcheck.Test == nil {
			t.Errorf("%s has no health check", name)
		}
		for _, port := range service.Ports {
			if port.HostIP != "127.0.0.1" {
				t.Errorf("%s publishes a port on %q", name, port.HostIP)
			}
		}
		for _, volume := range service.Volumes {
			if _, err := os.Stat(volume.Source); volume.Type == "bind" && err != nil {
				t.Errorf("%s mounts what is missing: %v", name, err)
			}
		}
	}
	if worker := services["worker"]; !worker.Init || worker.Ports != nil {
		t.Errorf("a worker needs an init, and cannot scale with a published port: %+v", worker)
	}
}

func TestComposeWorkerServesTheExamples(t *testing.T) {
	t.Parallel()
	p := newProject(t, nil)
	services := composeServices(t, p)
	service := services["worker"]
	must(t, os.CopyFS(p.path("examples"), os.DirFS(repositoryPath(t, "examples"))))

	p = withDevServer(t, p).with("TEMPORAL_NAMESPACE=fleet")
	for range 2 { // as at each "docker compose up"
		p.launch(p.command("sh", repositoryPath(t, "compose/namespace.sh"))).wait().wantCode(0)
	}
	address := freeAddress(t)
	service.Command[slices.Index(service.Command, "--listen")+1] = address
	probe := strings.Replace(service.Healthcheck.Test[len(service.Healthcheck.Test)-1], "127.0.0.1:9464", address, 1)
	p.start(service.Command...).until("a healthy worker", func() bool {
		response, err := http.Get(probe)
		if err != nil {
			return false
		}
		defer response.Body.Close()
		_, err = io.Copy(io.Discard, response.Body)
		return err == nil && response.StatusCode == http.StatusOK
	})
	wantResult(execute(t, p, "Greeter", `"What is 6 times 7?"`).wait(), `"6 times 7 is 42. (visit 1)"`)
	p.doctor(0).want("search attributes", "ok")

	api := services["api"]
	api.Command[slices.Index(api.Command, "--listen")+1] = "127.0.0.1:0"
	server := p.awaitAPI(p.start(api.Command...))
	server.withToken("").get(strings.TrimPrefix(api.Healthcheck.Test[len(api.Healthcheck.Test)-1], "http://127.0.0.1:8420")).want(http.StatusOK)
	server.as("shop", "run", "").post("/v1/agents/Greeter/runs?wait=1m", `{"message": "What is 6 times 7?"}`).want(http.StatusCreated, "is 42")
}
