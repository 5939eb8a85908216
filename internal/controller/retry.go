package controller

import (
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/graft-fleet/graft/pkg/apply"
)

// IsStale reports whether a write failed only because it was decided from an outdated read.
func IsStale(err error) bool {
	return apierrors.IsConflict(err) || errors.As(err, new(*apply.ExistsError))
}

// Retry turns a pass's error into its result. An outdated read is no fault, so it is not logged:
// the watch that brings the newer object starts the next pass, and the delay is for a watch that has stalled.
func Retry(err error) (reconcile.Result, error) {
	if IsStale(err) {
		return reconcile.Result{RequeueAfter: time.Second}, nil
	}
	if fight, ok := errors.AsType[*apply.FightError](err); ok {
		log.Log.Info("a write is held back", "cause", fight.Error())
		return reconcile.Result{RequeueAfter: fight.RetryAfter}, nil
	}
	return reconcile.Result{}, err
}
