package kubernetes

import (
	"errors"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	apps "k8s.io/api/apps/v1"
	autoscaling "k8s.io/api/autoscaling/v2"
	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
)

func read(t *testing.T, file string) string {
	t.Helper()
	text, err := os.ReadFile("../../docs/" + file)
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(text), "\r\n", "\n")
}

// decode refuses unknown kinds, unknown and repeated fields, and values of the wrong type.
func decode(manifest string) (objects []runtime.Object, err error) {
	scheme := runtime.NewScheme()
	if err := errors.Join(core.AddToScheme(scheme), apps.AddToScheme(scheme), autoscaling.AddToScheme(scheme)); err != nil {
		return nil, err
	}
	decoder := serializer.NewCodecFactory(scheme, serializer.EnableStrict).UniversalDeserializer()
	for document := range strings.SplitSeq(manifest, "\n---\n") {
		object, _, err := decoder.Decode([]byte(document), nil, nil)
		if err != nil {
			return nil, err
		}
		objects = append(objects, object)
	}
	return objects, nil
}

// all returns the manifest's objects of one type.
func all[T runtime.Object](t *testing.T) (found []T) {
	t.Helper()
	objects, err := decode(read(t, "deploy/kubernetes.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	for _, object := range objects {
		if o, ok := object.(T); ok {
			found = append(found, o)
		}
	}
	if len(found) == 0 {
		t.Fatalf("the manifest has no %T", found)
	}
	return found
}

func pods(t *testing.T) map[string]core.PodTemplateSpec {
	t.Helper()
	byName := map[string]core.PodTemplateSpec{}
	add := func(name string, selector *meta.LabelSelector, pod core.PodTemplateSpec) {
		if !selects(selector.MatchLabels, pod) {
			t.Errorf("%s does not select its own pods", name)
		}
		byName[name] = pod
	}
	for _, d := range all[*apps.Deployment](t) {
		add(d.Name, d.Spec.Selector, d.Spec.Template)
	}
	for _, s := range all[*apps.StatefulSet](t) {
		add(s.Name, s.Spec.Selector, s.Spec.Template)
	}
	return byName
}

func selects(selector labels.Set, pod core.PodTemplateSpec) bool {
	return len(selector) > 0 && selector.AsSelector().Matches(labels.Set(pod.Labels))
}

func hasPort(c core.Container, name string) bool {
	return slices.ContainsFunc(c.Ports, func(p core.ContainerPort) bool { return p.Name == name })
}

func TestAMisspeltFieldWouldBeRefused(t *testing.T) {
	manifest := strings.Replace(read(t, "deploy/kubernetes.yaml"), "livenessProbe", "liveProbe", 1)
	if _, err := decode(manifest); !runtime.IsStrictDecodingError(err) {
		t.Errorf("got %v, want an unknown field", err)
	}
}

func TestServicesReachTheirPods(t *testing.T) {
	for _, s := range all[*core.Service](t) {
		pod := pods(t)[s.Name]
		if !selects(s.Spec.Selector, pod) || !hasPort(pod.Spec.Containers[0], s.Spec.Ports[0].TargetPort.StrVal) {
			t.Errorf("the service %s reaches no pod", s.Name)
		}
	}
}

func TestEveryDueqIsProbed(t *testing.T) {
	for _, d := range all[*apps.Deployment](t) {
		c := d.Spec.Template.Spec.Containers[0]
		for _, probe := range []*core.Probe{c.LivenessProbe, c.ReadinessProbe} {
			if probe == nil || !hasPort(c, probe.HTTPGet.Port.StrVal) {
				t.Fatalf("%s lacks a probe, or its port", d.Name)
			}
		}
		if path := c.LivenessProbe.HTTPGet.Path; path != "/healthz" {
			t.Errorf("the liveness of %s is %s, want /healthz, which an outage of Redis does not fail", d.Name, path)
		}
	}
}

func TestAWorkerHasTimeToFinishItsJobs(t *testing.T) {
	pod, file := pods(t)["dueq"].Spec, all[*core.ConfigMap](t)[0].Data["dueq.yaml"]
	drain, err := time.ParseDuration(regexp.MustCompile(`drain-timeout: (\S+)`).FindStringSubmatch(file)[1])
	if grace := time.Duration(*pod.TerminationGracePeriodSeconds) * time.Second; err != nil || grace <= drain {
		t.Errorf("the grace period is %v, want more than --drain-timeout: %v, %v", grace, drain, err)
	}
}

func TestWorkersScaleOnAMetricThatExists(t *testing.T) {
	scaler := all[*autoscaling.HorizontalPodAutoscaler](t)[0].Spec
	if _, ok := pods(t)[scaler.ScaleTargetRef.Name]; !ok {
		t.Errorf("nothing is named %s", scaler.ScaleTargetRef.Name)
	}
	if name := scaler.Metrics[0].External.Metric.Name; !strings.Contains(read(t, "monitoring.md"), "| `"+name+"` | gauge | `queue` |") {
		t.Errorf("docs/monitoring.md has no gauge %s", name)
	}
}
