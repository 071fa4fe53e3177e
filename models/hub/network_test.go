package hub

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
)

// newReverseProxy forwards requests to HF_ENDPOINT.
func newReverseProxy(t *testing.T) http.Handler {
	endpoint, err := url.Parse(NewClientFromEnvironment().endpoint)
	requireNoError(t, err)
	return httputil.NewSingleHostReverseProxy(endpoint)
}

func TestEndpointWithPathPrefixServesEveryPageAndFile(t *testing.T) {
	server := newLoopbackHub(t)
	mirror := http.StripPrefix("/mirror", newReverseProxy(t))
	t.Setenv("HF_ENDPOINT", startServer(t, mirror.ServeHTTP)+"/mirror/")
	server.assertDownloadSucceeds("")
}

func TestDownloadRecoversFromFaultsOfRedirectTarget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var requestCount atomic.Int32
		handlers := handlerList{
			disconnectAfter(100),
			stallAfter(100),
			respondWithError(503, ""),
			respondWithContent(weightsContent),
		}
		server := newInMemoryHub(t, repeatHandler(len(handlers), redirectTo("http://storage.invalid"))...)
		server.routes.HandleFunc("storage.invalid/", func(w http.ResponseWriter, request *http.Request) {
			if strings.Contains(fmt.Sprint(request.URL, request.Header), secretToken) {
				t.Errorf("the redirect target received the token: %v %v", request.URL, request.Header)
			}
			requestNumber := int(requestCount.Add(1))
			handlers[min(requestNumber, len(handlers))-1](w, request)
		})
		t.Setenv("HF_TOKEN", secretToken)
		t.Setenv("HF_HUB_DOWNLOAD_TIMEOUT", "0.5")
		server.assertDownloadSucceeds("", "100-", "200-", "200-")
	})
}

func TestRedirectLoopFails(t *testing.T) {
	faults := repeatHandler(100, redirectTo("?signature="+secretToken))
	_, err := newLoopbackHub(t, faults...).downloadAllFiles()
	assertErrorContains(t, err, "redirects")
}

func TestGatedRepoDownloadsOnlyWithToken(t *testing.T) {
	requireToken := func(w http.ResponseWriter, request *http.Request) {
		if request.Header.Get("Authorization") != "Bearer "+secretToken {
			respondWithError(401, "GatedRepo")(w, request)
			return
		}
		respondWithContent(weightsContent)(w, request)
	}
	server := newLoopbackHub(t, requireToken, requireToken)
	_, err := server.downloadAllFiles()
	assertErrorContains(t, err, "accept its terms, then set HF_TOKEN")
	t.Setenv("HF_TOKEN", secretToken)
	server.assertDownloadSucceeds("", "")
}

// runInSubprocess runs the test in a subprocess and returns true, unless this is that subprocess.
func runInSubprocess(t *testing.T) bool {
	const subprocessVariable = "EDDY_TEST_ALONE"
	if os.Getenv(subprocessVariable) != "" {
		return false
	}
	t.Setenv(subprocessVariable, "1")
	command := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
	output, err := command.CombinedOutput()
	if err != nil || !strings.Contains(string(output), "--- PASS: "+t.Name()) {
		t.Errorf("%v\n%s", err, output)
	}
	return true
}

// newTunnelProxy returns a CONNECT proxy that requires credentials and connects every client to target.
func newTunnelProxy(t *testing.T, target net.Addr) http.HandlerFunc {
	return func(w http.ResponseWriter, request *http.Request) {
		hasProxyCredentials := request.Header.Get("Proxy-Authorization") != ""
		if request.Method != http.MethodConnect || !hasProxyCredentials || request.Header.Get("Authorization") != "" {
			t.Errorf("the proxy received %s with %v", request.Method, request.Header)
		}
		serverConnection, err := net.Dial("tcp", target.String())
		if err != nil {
			panic(err)
		}
		defer serverConnection.Close()
		clientConnection, _, _ := http.NewResponseController(w).Hijack()
		defer clientConnection.Close()
		fmt.Fprint(clientConnection, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(serverConnection, clientConnection) }()
		_, _ = io.Copy(clientConnection, serverConnection)
	}
}

func TestAllRequestsUseHTTPSProxy(t *testing.T) {
	if runInSubprocess(t) { // net/http reads the proxy variables once per process
		return
	}
	server := newLoopbackHub(t, disconnectAfter(100))
	tlsServer := httptest.NewTLSServer(newReverseProxy(t))
	defer tlsServer.Close()
	proxy := strings.TrimPrefix(startServer(t, newTunnelProxy(t, tlsServer.Listener.Addr())), "http://")
	t.Setenv("HTTPS_PROXY", "http://user:password@"+proxy)
	t.Setenv("NO_PROXY", "other.invalid")
	t.Setenv("HF_TOKEN", secretToken)
	t.Setenv("HF_ENDPOINT", "https://hub.invalid") // a local address would bypass the proxy
	transport.TLSClientConfig = tlsServer.Client().Transport.(*http.Transport).TLSClientConfig
	transport.TLSClientConfig.ServerName = "127.0.0.1"
	transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		if address != proxy {
			return nil, fmt.Errorf("%s was dialed instead of the proxy", address)
		}
		return new(net.Dialer).DialContext(ctx, network, address)
	}
	server.assertDownloadSucceeds("", "100-")
}
