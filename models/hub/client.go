package hub

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"
)

// A repoClient sends the HTTP requests for one repository.
type repoClient struct {
	endpoint *url.URL
	repoID   string
	token    string
	timeout  time.Duration // without receiving data

	isTokenRejected bool // the hub responded with 401 to the token, which is then cleared
}

func (c Client) newRepoClient(repoID string) (*repoClient, error) {
	if c.isOffline {
		return nil, fmt.Errorf("%s has to be downloaded, which HF_HUB_OFFLINE forbids; unset that and try again",
			repoID)
	}
	endpoint, err := url.Parse(c.endpoint)
	if err != nil || endpoint.Host == "" || (endpoint.Scheme != "https" && endpoint.Scheme != "http") {
		return nil, errors.New("HF_ENDPOINT is not a URL like https://huggingface.co; fix it or unset it")
	}
	return &repoClient{endpoint: endpoint, repoID: repoID, token: c.loadToken(), timeout: c.downloadTimeout}, nil
}

func (c *repoClient) apiURL() string { return c.endpoint.String() + "/api/models/" + c.repoID }

func (c *repoClient) fileURL(commit, path string) string {
	relativeURL := url.URL{Path: "/" + c.repoID + "/resolve/" + commit + "/" + path}
	return c.endpoint.String() + relativeURL.EscapedPath()
}

var transport = newHTTP1Transport()

// newHTTP1Transport disables HTTP/2, under which a retry would reuse the connection that had stalled.
func newHTTP1Transport() *http.Transport {
	var protocols http.Protocols
	protocols.SetHTTP1(true)
	return &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		Protocols:           &protocols,
		TLSHandshakeTimeout: time.Minute,
		IdleConnTimeout:     time.Minute,
	}
}

// RoundTrip adds the token only to requests for the endpoint's scheme, host and port. As a request header, net/http
// would forward it in a redirect to a subdomain or another port.
// The hub rejects an expired token even for a public model, so a 401 response is retried without the token.
func (c *repoClient) RoundTrip(request *http.Request) (*http.Response, error) {
	if c.token == "" || request.URL.Scheme != c.endpoint.Scheme || request.URL.Host != c.endpoint.Host {
		return transport.RoundTrip(request)
	}
	authorized := request.Clone(request.Context())
	authorized.Header.Set("Authorization", "Bearer "+c.token)
	response, err := transport.RoundTrip(authorized)
	if err != nil || response.StatusCode != http.StatusUnauthorized {
		return response, err
	}
	response.Body.Close()
	c.token = ""
	c.isTokenRejected = true
	return transport.RoundTrip(request)
}

// A responseHandler consumes a successful response. It must read body instead of response.Body.
type responseHandler func(response *http.Response, body io.Reader) error

// sendGetRequest requests the content of rawURL from the byte offset, without retries.
func (c *repoClient) sendGetRequest(ctx context.Context, rawURL string, offset int64, handle responseHandler) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	idleTimer := time.AfterFunc(c.timeout, func() {
		cancel(fmt.Errorf("no data received for %v", c.timeout))
	})
	defer idleTimer.Stop()

	request, err := http.NewRequestWithContext(ctx, http.MethodGet, rawURL, nil)
	if err != nil {
		return c.newInvalidResponseError()
	}
	request.Header.Set("User-Agent", "eddy")
	if offset > 0 {
		request.Header.Set("Range", fmt.Sprintf("bytes=%d-", offset))
	}
	httpClient := http.Client{Transport: c}
	response, err := httpClient.Do(request)
	if err != nil {
		// Both branches omit the URL, which may contain a signature after a redirect.
		if strings.Contains(err.Error(), "Location header") { // net/http quotes the header's value
			return c.newInvalidResponseError()
		}
		return c.newConnectionError(errors.Unwrap(err))
	}
	defer response.Body.Close()
	if err := c.checkStatus(response); err != nil {
		return err
	}
	return handle(response, idleTimeoutReader{body: response.Body, idleTimer: idleTimer, client: c})
}

// An idleTimeoutReader runs idleTimer during each Read. It wraps read errors, which distinguishes them from the write
// errors of the file system.
type idleTimeoutReader struct {
	body      io.Reader
	idleTimer *time.Timer
	client    *repoClient
}

func (r idleTimeoutReader) Read(data []byte) (int, error) {
	r.idleTimer.Reset(r.client.timeout)
	byteCount, err := r.body.Read(data)
	r.idleTimer.Stop() // time spent writing to a slow disk does not count
	if err != nil && !errors.Is(err, io.EOF) {
		err = r.client.newConnectionError(err)
	}
	return byteCount, err
}

const maxJSONSize = 64 << 20

// fetchJSONPage decodes the response for pageURL into value, and returns the URL of the next page or "".
func (c *repoClient) fetchJSONPage(ctx context.Context, pageURL string, value any) (nextPageURL string, err error) {
	decodePage := func(response *http.Response, body io.Reader) error {
		text, err := io.ReadAll(io.LimitReader(body, maxJSONSize))
		if err != nil {
			return err
		}
		if err := json.Unmarshal(text, value); err != nil {
			return c.newInvalidResponseError()
		}
		nextPageURL = parseNextPageURL(response)
		return nil
	}
	err = runWithRetries(ctx, new(int64), func() error { return c.sendGetRequest(ctx, pageURL, 0, decodePage) })
	return nextPageURL, err
}

// nextLinkPattern captures the query of the rel="next" URL in a Link header.
var nextLinkPattern = regexp.MustCompile(`<[^>?]*\?([^>]*)>;\s*rel="?next`)

// parseNextPageURL uses only the query of the Link header, since a mirror's header may point to the upstream hub.
func parseNextPageURL(response *http.Response) string {
	match := nextLinkPattern.FindStringSubmatch(response.Header.Get("Link"))
	if match == nil {
		return ""
	}
	nextURL := *response.Request.URL
	nextURL.RawQuery = match[1]
	return nextURL.String()
}
