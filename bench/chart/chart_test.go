package chart

import (
	"encoding/xml"
	"slices"
	"testing"
)

func TestTextBarsAreInProportion(t *testing.T) {
	if got := []string{Text(8, 8, 4), Text(3, 8, 4), Text(0.001, 8, 4), Text(0, 8, 4)}; !slices.Equal(got, []string{"████", "█▌", "▏", ""}) {
		t.Errorf("got %q", got)
	}
}

func TestLabelsStayTextInAnSVG(t *testing.T) {
	var picture struct {
		Texts []string `xml:"text"`
		Rects []struct {
			Width string `xml:"width,attr"`
		} `xml:"rect"`
	}
	err := xml.Unmarshal(SVG("a & b", []Bar{{Label: "<script>", Value: 2, Text: `"2"`}, {Label: "half", Value: 1, Text: "1"}}), &picture)
	if err != nil || !slices.Equal(picture.Texts, []string{"a & b", "<script>", `"2"`, "half", "1"}) || picture.Rects[2].Width != "200" {
		t.Errorf("got %+v, %v", picture, err)
	}
}
