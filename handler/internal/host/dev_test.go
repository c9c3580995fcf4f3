package host

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
)

func TestDevRetriesAndThenGivesUp(t *testing.T) {
	for _, faults := range []int{0, devTries - 1, devTries} {
		synctest.Test(t, func(t *testing.T) {
			d := &dev{server: newRig(t).server, workers: make(chan struct{}, 1)}
			tries, gaveUp := 0, false
			d.deliver(t.Context(), "on_job", "text", func(context.Context, string) error {
				if tries++; tries <= faults {
					return errors.New("storage is busy")
				}
				return nil
			}, func(context.Context, string) error { gaveUp = true; return nil })
			if d.running.Wait(); tries != min(faults+1, devTries) || gaveUp != (faults == devTries) {
				t.Errorf("with %d faults: %d tries, and gave up: %v", faults, tries, gaveUp)
			}
		})
	}
}

func TestDevTakesNoCallFromAWebPage(t *testing.T) {
	d := &dev{server: newRig(t).server}
	for site, want := range map[string]int{"": http.StatusOK, "cross-site": http.StatusBadRequest} {
		w, request := httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/api/convert", strings.NewReader(convert("good", "a", "")))
		request.Header.Set("Sec-Fetch-Site", site)
		if d.routes().ServeHTTP(w, request); w.Code != want {
			t.Errorf("from the site %q: got %d %s, want %d", site, w.Code, w.Body, want)
		}
	}
}
