package proxy

import (
	"io"
	"net/http"
	"time"

	"github.com/osproxy/osproxy/internal/buffer"
	"github.com/osproxy/osproxy/proxy/request"
)

// send is the end of the chain.
func send(cloud http.RoundTripper) http.RoundTripper {
	return roundTripperFunc(func(req *http.Request) (*http.Response, error) {
		d := request.From(req.Context())
		defer d.Trace.InCloud.AddSince(time.Now())
		resp, err := cloud.RoundTrip(req)
		if err != nil {
			return nil, err
		}
		if isSmallDocument(resp) && !isUserData(d.Route) {
			return readWhole(resp)
		}
		return resp, nil
	})
}

func isSmallDocument(resp *http.Response) bool {
	small := resp.ContentLength > 0 && resp.ContentLength <= buffer.Size
	return small && resp.Body != http.NoBody && request.IsJSON(resp.Header) && !buffer.IsGzipped(resp.Header)
}

// readWhole reads a small document at once. One that breaks off can then be
// asked for again, and one that does not goes to the client in a single write.
func readWhole(resp *http.Response) (*http.Response, error) {
	defer resp.Body.Close()
	whole := buffer.Get()
	whole.Data = whole.Data[:resp.ContentLength]
	if _, err := io.ReadFull(resp.Body, whole.Data); err != nil {
		return nil, err
	}
	resp.Body = whole
	return resp, nil
}
