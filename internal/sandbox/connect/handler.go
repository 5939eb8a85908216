package connect

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"time"
)

func (s *Server) handler() http.Handler {
	mux := http.NewServeMux()
	for pattern, read := range map[string]func(*http.Request) any{
		"/v1/vaults":                                           s.listVaults,
		"/v1/vaults/{vault}/items":                             s.listItems,
		"/v1/vaults/{vault}/items/{item}":                      s.getItem,
		"/v1/vaults/{vault}/items/{item}/files/{file}/content": s.getContent,
	} {
		mux.HandleFunc("GET "+pattern, func(w http.ResponseWriter, r *http.Request) {
			s.mu.Lock()
			found := read(r)
			s.mu.Unlock()
			switch found := found.(type) {
			case nil:
				refuse(w, http.StatusNotFound)
			case []byte:
				w.Header().Set("Content-Type", "application/octet-stream")
				_, _ = w.Write(found)
			default:
				answer(w, http.StatusOK, found)
			}
		})
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		latency, fault := s.admit(r.URL.Path)
		time.Sleep(latency)
		w.Header().Set("1Password-Connect-Version", "1.7.1") // Clients read no file without it.
		switch {
		case fault != nil && fault.Status == 0:
			<-r.Context().Done()
		case fault != nil:
			if fault.RetryAfter != "" {
				w.Header().Set("Retry-After", fault.RetryAfter)
			}
			refuse(w, fault.Status)
		case r.Header.Get("Authorization") != "Bearer "+Token:
			refuse(w, http.StatusUnauthorized)
		default:
			mux.ServeHTTP(w, r)
		}
	})
}

// admit counts a request, and returns what is to happen to it.
func (s *Server) admit(path string) (time.Duration, *Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests = append(s.requests, path)
	fault := s.fault
	if fault == nil || !strings.Contains(path, fault.Path) {
		return s.latency, nil
	}
	if fault.Times--; fault.Times == 0 {
		s.fault = nil
	}
	return s.latency, fault
}

func answer(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // Clients that hang up are normal.
}

func refuse(w http.ResponseWriter, status int) {
	answer(w, status, map[string]any{"status": status, "message": http.StatusText(status)})
}

// passes applies the one form of filter that Connect's clients send, such as: title eq "db".
func passes(r *http.Request, title string) bool {
	_, wanted, filtered := strings.Cut(r.URL.Query().Get("filter"), " eq ")
	return !filtered || wanted == `"`+title+`"`
}

func (s *Server) listVaults(r *http.Request) any {
	vaults := []vault{}
	for _, v := range s.vaults {
		if passes(r, v.Name) {
			vaults = append(vaults, *v)
		}
	}
	return vaults
}

// listItems has no fixed order, as the specification promises none.
func (s *Server) listItems(r *http.Request) any {
	v := s.vault(r.PathValue("vault"))
	if v == nil {
		return nil
	}
	items := []Item{}
	for _, item := range v.items {
		if item.Fields, item.Files = nil, nil; passes(r, item.Title) {
			items = append(items, item)
		}
	}
	return items
}

func (s *Server) getItem(r *http.Request) any {
	if v := s.vault(r.PathValue("vault")); v != nil {
		if item, found := v.items[r.PathValue("item")]; found {
			return item
		}
	}
	return nil
}

func (s *Server) getContent(r *http.Request) any {
	item, _ := s.getItem(r).(Item)
	if i := slices.IndexFunc(item.Files, func(f File) bool { return f.ID == r.PathValue("file") }); i >= 0 {
		return item.Files[i].Content
	}
	return nil
}
