package store

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
)

// A cloud's records lie under a digest of its URL, so the URLs are listed apart, under no cloud.
const (
	noCloud     = ""
	cloudsTable = "clouds"
)

// Cloud is a cloud that has used a store.
type Cloud struct {
	Version int    `json:"version"`
	AuthURL string `json:"auth_url"`
	// Served is false if only doctor or release has used the store: the cloud's clients are then guarded elsewhere.
	Served bool `json:"served"`
}

// Register adds a cloud to the list. Once served, it stays so.
func Register(ctx context.Context, st Store, authURL string, served bool) error {
	return st.Of(noCloud).Update(ctx, cloudsTable, authURL, func(old []byte, _ time.Time) ([]byte, error) {
		if old != nil {
			if before, err := decodeCloud(old); err != nil || before.Served {
				return nil, err
			}
		}
		return json.Marshal(Cloud{Version: formatVersion, AuthURL: authURL, Served: served})
	})
}

// Clouds lists the registered clouds, by URL. With an error, it lists those that it could read.
func Clouds(ctx context.Context, st Store) ([]Cloud, error) {
	var clouds []Cloud
	_, err := st.Of(noCloud).Scan(ctx, cloudsTable, func(encoded []byte, _ time.Time) (bool, error) {
		cloud, err := decodeCloud(encoded)
		if err == nil {
			clouds = append(clouds, cloud)
		}
		return false, err
	})
	slices.SortFunc(clouds, func(a, b Cloud) int { return cmp.Compare(a.AuthURL, b.AuthURL) })
	return clouds, err
}

func decodeCloud(encoded []byte) (cloud Cloud, err error) {
	if err = json.Unmarshal(encoded, &cloud); err == nil && cloud.Version > formatVersion {
		err = fmt.Errorf("the list of clouds has format %d, and this osproxy knows only format %d: upgrade osproxy", cloud.Version, formatVersion)
	}
	return cloud, err
}
