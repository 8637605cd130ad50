package dolgo

import (
	"bytes"
	"errors"
	"fmt"
	"image"
	_ "image/gif" // the four formats that model APIs take
	_ "image/jpeg"
	_ "image/png"

	_ "golang.org/x/image/webp"
)

// The largest image that every provider takes: 10 MB once in base64.
const (
	maxImageBytes = 7_500_000
	maxImageSide  = 8000
)

// An Image is a picture in a prompt or a tool result.
type Image struct {
	MediaType string `json:"media_type"`
	Data      []byte `json:"data"`
}

// NewImage checks that data is a PNG, JPEG, GIF or WebP picture of a size that models take.
func NewImage(data []byte) (Image, error) {
	config, format, err := image.DecodeConfig(bytes.NewReader(data))
	switch {
	case err != nil:
		return Image{}, errors.New("not a PNG, JPEG, GIF or WebP image")
	case len(data) > maxImageBytes:
		return Image{}, fmt.Errorf("the image has %d bytes; the limit is %d", len(data), maxImageBytes)
	case max(config.Width, config.Height) > maxImageSide:
		return Image{}, fmt.Errorf("the image is %dx%d; the limit is %d pixels a side", config.Width, config.Height, maxImageSide)
	}
	return Image{MediaType: "image/" + format, Data: data}, nil
}
