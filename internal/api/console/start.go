package console

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"slices"

	"github.com/orchard/orchard/internal/api/console/form"
	"github.com/orchard/orchard/internal/service"
)

const argumentsPrefix = "args"

func (c *console) addStart() {
	const path = Root + "agents/{agent}/skills/{skill}"
	c.page("GET "+path, showSkill)
	c.page("POST "+path, startSkill)
}

type skillPage struct {
	service.SkillOffer
	Agent           string
	Form            *form.Form
	Nonce           string // tells this copy of the form from every other
	Session, Tenant string
	AllTenants      bool
	Problem         string
}

func (v *visit) skillPage() (*skillPage, error) {
	offer, err := v.offer()
	if err != nil {
		return nil, err
	}
	name := v.r.PathValue("skill")
	at := slices.IndexFunc(offer.Skills, func(skill service.SkillOffer) bool { return skill.Name == name })
	if at < 0 {
		return nil, refusal{http.StatusNotFound, fmt.Sprintf("%s offers no skill named %.80q.", offer.Name, name)}
	}
	skill := offer.Skills[at]
	return &skillPage{
		SkillOffer: skill, Agent: offer.Name, Form: form.ForArguments(argumentsPrefix, skill.Input, skill.Files),
		Nonce: rand.Text(), AllTenants: v.caller.Tenant == "",
	}, nil
}

func showSkill(v *visit) error {
	page, err := v.skillPage()
	if err != nil {
		return err
	}
	return v.show("skill", page)
}

func startSkill(v *visit) error {
	page, err := v.skillPage()
	if err != nil {
		return err
	}
	page.Nonce, page.Session, page.Tenant = v.typed("nonce"), v.typed("session"), v.typed("tenant")
	id, err := page.start(v)
	if err != nil {
		var status int
		status, page.Problem = v.explain(formRefusal(err))
		return v.showWith(status, "skill", page)
	}
	return v.redirect(runURL(id))
}

func (page *skillPage) start(v *visit) (id string, err error) {
	order := service.Order{Skill: page.Name, Session: page.Session, Tenant: page.Tenant}
	if order.Args, err = page.Form.Read(v.r.PostForm); err != nil {
		return "", err
	}
	if order.Files, err = uploadsIn(v.r.MultipartForm, page.Files); err != nil {
		return "", err
	}
	order.ID = orderID(page.Nonce, page.Agent, order)
	run, _, err := v.caller.Start(v.ctx, page.Agent, order)
	if err != nil {
		return "", err
	}
	return run.ID, nil
}

// orderID is the same when one form is sent twice, and another if anything in it was changed meanwhile.
func orderID(nonce, agent string, order service.Order) string {
	texts := []string{nonce, agent, order.Skill, order.Session, order.Tenant, string(order.Args)}
	for _, file := range order.Files {
		texts = append(texts, file.Parameter, file.Name, fmt.Sprintf("%x", sha256.Sum256(file.Data)))
	}
	return "console-" + digest(texts...)
}

func uploadsIn(posted *multipart.Form, parameters []string) (uploads []service.Upload, err error) {
	if posted == nil {
		return nil, nil
	}
	for _, parameter := range parameters {
		for _, header := range posted.File[argumentsPrefix+"."+parameter] {
			data, err := readUpload(header)
			if err != nil {
				return nil, err
			}
			uploads = append(uploads, service.Upload{Parameter: parameter, Name: header.Filename, Data: data})
		}
	}
	return uploads, nil
}

func readUpload(header *multipart.FileHeader) ([]byte, error) {
	file, err := header.Open()
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }() // It is in memory.
	return io.ReadAll(file)
}
