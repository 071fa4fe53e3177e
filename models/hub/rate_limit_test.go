package hub

import (
	"context"
	"errors"
	"net/http"
	"testing"
	"testing/synctest"
	"time"
)

func TestRequestedRetryDelayIsHonoredAndReported(t *testing.T) {
	const (
		date      = "Mon, 04 Jan 2027 10:00:00 GMT"
		laterDate = "Mon, 04 Jan 2027 10:01:30 GMT"
	)
	for name, test := range map[string]struct {
		handler         http.HandlerFunc
		expectedSeconds int
	}{
		"seconds":  {handler: respondWithHeaders(429, "Retry-After", "42"), expectedSeconds: 42},
		"fraction": {handler: respondWithHeaders(429, "Retry-After", "1.5"), expectedSeconds: 2},
		"date": {
			handler:         respondWithHeaders(429, "Retry-After", laterDate, "Date", date),
			expectedSeconds: 90,
		},
		"past date": {
			handler:         respondWithHeaders(429, "Retry-After", date, "Date", laterDate),
			expectedSeconds: 0,
		},
		"policy": {
			handler:         respondWithHeaders(429, "RateLimit", `"resolvers";r=0;t=271`),
			expectedSeconds: 271,
		},
		"exhausted policy": {
			handler:         respondWithHeaders(429, "RateLimit", `"day";r=9;t=500, "burst";r=0;t=7`),
			expectedSeconds: 7,
		},
		"dictionary": {
			handler:         respondWithHeaders(429, "RateLimit", "limit=500, remaining=0, reset=55"),
			expectedSeconds: 55,
		},
		"separate header": {handler: respondWithHeaders(429, "RateLimit-Reset", "12"), expectedSeconds: 12},
		"Retry-After precedes": {
			handler:         respondWithHeaders(429, "Retry-After", "3", "RateLimit", `"api";r=0;t=99`),
			expectedSeconds: 3,
		},
		"malformed": {
			handler:         respondWithHeaders(429, "Retry-After", "soon", "RateLimit", "?!"),
			expectedSeconds: 0,
		},
		"unavailable": {handler: respondWithHeaders(503, "Retry-After", "30"), expectedSeconds: 30},
		"quota of a 5xx": {
			handler:         respondWithHeaders(500, "RateLimit", `"api";r=400;t=99`),
			expectedSeconds: 0,
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				server := newInMemoryHub(t, test.handler)
				var reported time.Duration
				ctx := WithDelayListener(t.Context(), func(delay RetryDelay) {
					reported = max(reported, delay.Remaining)
				})
				start := time.Now()
				_, err := server.listRepo().DownloadFiles(ctx, []string{weightsFileName}, nil)
				requireNoError(t, err)
				elapsed := time.Since(start).Truncate(time.Second)
				expected := time.Duration(test.expectedSeconds) * time.Second
				if elapsed != expected || reported != expected {
					t.Errorf("waited %v and reported %v, expected %v", elapsed, reported, expected)
				}
			})
		})
	}
}

func TestExcessiveRetryDelayFailsImmediately(t *testing.T) {
	server := newLoopbackHub(t, respondWithHeaders(429, "Retry-After", "7200"))
	_, err := server.downloadAllFiles()
	assertErrorContains(t, err, "try again in 2h0m0s, or for a higher rate limit, set HF_TOKEN")
	server.assertRequestedRanges("")
}

func TestCancellationEndsRetryDelay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		repo := newInMemoryHub(t, respondWithHeaders(429, "Retry-After", "300")).listRepo()
		ctx, cancel := context.WithTimeout(t.Context(), 2500*time.Millisecond)
		defer cancel()
		start := time.Now()
		_, err := repo.DownloadFiles(ctx, []string{weightsFileName}, nil)
		if !errors.Is(err, context.DeadlineExceeded) || time.Since(start) > 3*time.Second {
			t.Errorf("error = %v after %v, expected context.DeadlineExceeded", err, time.Since(start))
		}
	})
}
