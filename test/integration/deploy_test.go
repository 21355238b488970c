//go:build integration

package integration

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/otel-runguard/runguard/internal/spantest"
	"github.com/otel-runguard/runguard/test/harness"
)

const deployInstall = "micromamba install -c conda-forge kubernetes-client docker-compose"

// deployed is what a manifest gives the collector's container.
type deployed struct {
	config, memory string
	env            map[string]string
	// state and htpasswd are paths in the container.
	state, htpasswd string
	// healthPort is where the probes go.
	healthPort string
}

func deployRender(t *testing.T, program string, arguments ...string) []byte {
	command := exec.Command(harness.Require(t, program, deployInstall), arguments...)
	command.Stderr, command.Env = t.Output(), append(os.Environ(), "RUNGUARD_TOKEN="+shippedToken)
	output, err := command.Output()
	require.NoError(t, err)
	return output
}

func deployVersion(t *testing.T) string {
	return strings.Fields(string(deployRender(t, harness.Path("bin", "otelcol-runguard"), "--version")))[2]
}

type kubernetesProbe struct {
	Get struct{ Path, Port string } `yaml:"httpGet"`
}

type kubernetesContainer struct {
	Image     string
	Args      []string
	Env       []struct{ Name, Value string }
	Resources struct{ Limits struct{ Memory string } }
	Ports     []struct {
		Name   string
		Number string `yaml:"containerPort"`
	}
	Mounts []struct {
		Name string
		Path string `yaml:"mountPath"`
	} `yaml:"volumeMounts"`
	Startup   kubernetesProbe `yaml:"startupProbe"`
	Readiness kubernetesProbe `yaml:"readinessProbe"`
	Liveness  kubernetesProbe `yaml:"livenessProbe"`
}

type kubernetesObject struct {
	Kind string
	Data map[string]string
	Spec struct {
		Ports []struct {
			Target string `yaml:"targetPort"`
		}
		Template struct {
			Spec struct{ Containers []kubernetesContainer }
		}
	}
}

func TestDeployKubernetes(t *testing.T) {
	t.Parallel()
	objects := map[string]kubernetesObject{}
	for decoder := yaml.NewDecoder(bytes.NewReader(deployRender(t, "kubectl", "kustomize", harness.Path("deploy")))); ; {
		var object kubernetesObject
		err := decoder.Decode(&object)
		if errors.Is(err, io.EOF) {
			break
		}
		require.NoError(t, err)
		objects[object.Kind] = object
	}
	container := objects["StatefulSet"].Spec.Template.Spec.Containers[0]
	assert.Equal(t, "runguard:"+deployVersion(t), container.Image)
	mounts, ports, env := map[string]string{}, map[string]string{}, map[string]string{}
	for _, mount := range container.Mounts {
		mounts[mount.Name] = mount.Path
	}
	for _, variable := range container.Env {
		env[variable.Name] = variable.Value
	}
	require.Equal(t, mounts["config"], path.Dir(container.Args[1]))
	config := objects["ConfigMap"].Data[path.Base(container.Args[1])]
	for _, port := range container.Ports {
		ports[port.Name] = port.Number
		assert.Regexp(t, `0\.0\.0\.0(:|, port: )`+port.Number, config, port.Name)
	}
	require.NotEmpty(t, objects["Service"].Spec.Ports)
	for _, port := range objects["Service"].Spec.Ports {
		assert.Contains(t, ports, port.Target)
	}
	assert.Equal(t, []kubernetesProbe{container.Startup, container.Startup}, []kubernetesProbe{container.Readiness, container.Liveness})

	c := deployRun(t, deployed{
		config: config, memory: container.Resources.Limits.Memory, env: env,
		state: mounts["state"], htpasswd: mounts["admin"] + "/htpasswd", healthPort: ports[container.Startup.Get.Port],
	})
	assert.Regexp(t, `"listener": "admin", "endpoint": "127\.0\.0\.1:`, c.Log(), "other pods cannot reach the admin listener")
}

func TestDeployCompose(t *testing.T) {
	t.Parallel()
	var project struct {
		Services map[string]struct {
			Image       string
			Memory      string `yaml:"mem_limit"`
			Environment map[string]string
			Ports       []struct {
				Host string `yaml:"host_ip"`
			}
			Volumes []struct{ Type, Source, Target string }
			Secrets []struct{ Target string }
		}
	}
	require.NoError(t, yaml.Unmarshal(deployRender(t, "docker-compose", "-f", harness.Path("deploy/compose/compose.yaml"), "config"), &project))
	require.Len(t, project.Services, 3)
	for name, service := range project.Services {
		for _, port := range service.Ports {
			assert.Equal(t, "127.0.0.1", port.Host, name)
		}
		for _, volume := range service.Volumes {
			if volume.Type == "bind" {
				_, err := os.Stat(volume.Source)
				require.NoError(t, err)
			}
		}
	}
	collector := project.Services["collector"]
	assert.Equal(t, "runguard:"+deployVersion(t), collector.Image)
	config, state := collector.Volumes[0], collector.Volumes[1]
	image := alertingShipped(t, "Dockerfile")
	assert.Contains(t, image, `CMD ["--config", "`+config.Target+`"]`)
	assert.Contains(t, image, " "+state.Target+"\n")

	// The test listens on loopback only.
	require.Equal(t, "0.0.0.0", collector.Environment["ADMIN_HOST"])
	collector.Environment["ADMIN_HOST"] = "localhost"
	deployRun(t, deployed{
		config: alertingShipped(t, strings.TrimPrefix(config.Source, harness.Path())), memory: collector.Memory, env: collector.Environment,
		state: state.Target, htpasswd: collector.Secrets[0].Target, healthPort: "13133",
	})
}

// deployRun starts the built collector on a manifest's config, with only its ports and paths changed.
func deployRun(t *testing.T, d deployed) *harness.Collector {
	deployCheckMemory(t, d)
	assert.Contains(t, d.config, "RUNGUARD_STATE_DIR:-"+d.state+"}")
	assert.Contains(t, d.config, "0.0.0.0:"+d.healthPort+"}")
	assert.Contains(t, d.config, "file: "+d.htpasswd+"}")
	require.Contains(t, d.env, "RUNGUARD_TOKEN")
	delete(d.env, "RUNGUARD_TOKEN")
	options := harness.CollectorOptions{Shipped: true, Token: shippedToken, Configs: []string{d.config, deployPasswords(t)}}
	for name, value := range d.env {
		options.Env = append(options.Env, name+"="+value)
	}
	c := harness.StartCollectorWith(t, options)
	status := func(url string) int {
		status, _ := harness.Fetch(t, http.MethodGet, "http://"+url, "", nil)
		return status
	}
	harness.Await(t, "the health check", func() bool { return status(c.Health) == http.StatusOK })

	assert.Equal(t, http.StatusUnauthorized, status(c.Admin+"/v1/sessions"))
	assert.Equal(t, http.StatusUnauthorized, status("admin:wrong@"+c.Admin+"/v1/sessions"))
	assert.Equal(t, http.StatusOK, status("admin:sesame@"+c.Admin+"/v1/sessions"))

	c.Send(spantest.NewApp("shop", time.Now()).Trace(gateStorm("looping", "search"))...)
	assert.Contains(t, c.Scrape(), "otelcol_processor_runguard_trips{")
	return c
}

// deployPasswords is a config that names an htpasswd file, made as docs/production.md has it.
func deployPasswords(t *testing.T) string {
	folder := t.TempDir()
	writeFiles(t, folder, map[string]string{"htpasswd": "admin:" + string(deployRender(t, "openssl", "passwd", "-6", "sesame"))})
	return "extensions: {basicauth: {htpasswd: {file: " + folder + "/htpasswd}}}"
}

// Go must collect garbage before memory_limiter refuses spans, and that before the container is killed.
func deployCheckMemory(t *testing.T, d deployed) {
	container, err := humanize.ParseBytes(d.memory)
	require.NoError(t, err)
	heap, err := humanize.ParseBytes(d.env["GOMEMLIMIT"])
	require.NoError(t, err)
	percent := func(key string) uint64 {
		n, err := strconv.ParseUint(regexp.MustCompile(` ` + key + `: (\d+)`).FindStringSubmatch(d.config)[1], 10, 64)
		require.NoError(t, err)
		return n
	}
	hard := container * percent("limit_percentage") / 100
	soft := hard - container*percent("spike_limit_percentage")/100
	assert.IsIncreasing(t, []uint64{container / 2, heap, soft, hard, container})
}
